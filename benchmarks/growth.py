"""How the default job's time and memory grow with its environments and its rollouts, on one core.

python benchmarks/growth.py
"""

from timing import Contestant, measure

JOB = "tfrl_train.py --threads 1 --warmup_steps 80 --nepochs 1 --batch_size 128"
SHAPES = [(8, 64), (40, 64), (80, 64), (8, 320), (8, 640)]


def main() -> None:
    print("| Envs × steps | Size | Seconds an iteration | ms a step | Peak GB |\n|---|---|---|---|---|")
    for envs, steps in SHAPES:
        size = envs * steps // (SHAPES[0][0] * SHAPES[0][1])
        timing = measure(Contestant(f"{JOB} --num_envs {envs} --nsteps_per_seg {steps} --laps {10 // size}"), cores=1)
        seconds, each = envs * steps / timing.per_second, 1000 / timing.per_second
        print(f"| {envs} × {steps} | {size}× | {seconds:.2f} | {each:.2f} | {timing.rank_memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
