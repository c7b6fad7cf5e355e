"""The Python API driver, for TensorRT 6 to 11 and TensorRT-RTX. Usage: trt_api.py JOB.json"""

import sys

import trt_module
from journal import Job, Journal, run_job


def work(job: Job, journal: Journal) -> None:
    trt_module.select(job["module"])
    import trt_build

    trt_build.work(job, journal)


if __name__ == "__main__":
    run_job(sys.argv[1], work)
