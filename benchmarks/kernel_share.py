"""The share of training time that is spent in oneDNN's convolutions and matrix products.

    python benchmarks/kernel_share.py --ranks 2

Activations, preprocessing, Adam and oneDNN's own reordering of weights do not count as kernels here.
"""

import argparse
import collections
import json

from timing import Contestant, output_of

KERNELS = {"convolution": "convolutions", "inner_product": "matrix products", "gemm_api": "matrix products"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--config", default="bench-ppo-pixels")
    options = parser.parse_args()
    job = Contestant(f"tfrl_train.py --config {options.config} --laps 5", options.ranks, {"ONEDNN_VERBOSE": "1"})

    clocks: list[float] = []
    seconds: dict[str, float] = collections.defaultdict(float)
    for line in output_of(job, cores=options.ranks).text.splitlines():
        if line.startswith('{"steps"'):
            clocks.append(json.loads(line)["clock"])
        elif clocks and ",exec,cpu," in line and (kind := KERNELS.get(line.split(",exec,cpu,")[1].split(",")[0])):
            seconds[kind] += float(line.rsplit(",", 1)[1]) / 1000
    total = options.ranks * (clocks[-1] - clocks[0])
    for kind, spent in [*seconds.items(), ("together", sum(seconds.values()))]:
        print(f"{spent / total:6.1%}  {kind}")


if __name__ == "__main__":
    main()
