from pathlib import Path

from setuptools import find_namespace_packages, setup

README = Path(__file__).with_name("README.md")
S3 = ["s3fs"]
# Before 2.6, loading a .pt file with weights_only could still run its code.
TORCH = ["torch>=2.6", "torchdata>=0.11"]
PREPARE = ["duckdb>=2.0"]
DELTA = ["deltalake>=1.7"]
# s3fs lags behind boto3's daily releases, so without a matching pair pip would try dozens. moto[server] would
# bring what every other service of AWS needs.
S3_SERVER = [
    "aiobotocore==3.10.0",
    "boto3==1.43.117",
    "botocore==1.43.117",
    "flask",
    "flask-cors",
    "moto[s3]",
]
# Their tests run on the current TensorFlow alone.
OTHER_STORES = ["adlfs", "gcsfs"]
TEST = ["hypothesis", "pytest>=9", "scikit-learn", "selenium", *DELTA, *PREPARE, *S3, *S3_SERVER]
# Pinned, so that a linter's new release cannot fail an unchanged tree.
LINT = [
    "import-linter==2.18",
    "mypy==2.5.0",
    "ruff==0.17.8",
    "types-protobuf==7.37.0.20261218",
    "types-PyYAML==6.0.12.20261223",
    "types-six==1.17.0.20261008",
]

setup(
    name="easyinput",
    version="0.1.0",
    description="Fast TensorFlow input for recommender models, from one config to training and serving",
    long_description=README.read_text(encoding="utf-8") if README.exists() else "",
    long_description_content_type="text/markdown",
    packages=find_namespace_packages(include=["easyinput", "easyinput.*"]),
    package_data={"easyinput.protos": ["*.pyi"], "easyinput.stats.report": ["*.css", "*.js"]},
    python_requires=">=3.10",
    install_requires=[
        "cramjam>=2.8",
        "datasketches>=5",
        "filelock",
        "isal>=1.6",
        "numba>=0.59",
        "numpy>=1.23",
        "protobuf>=4.25",
        # From 21 on, a Parquet UUID is known without the schema that only Arrow writes.
        "pyarrow>=21",
        "pyyaml",
        "scipy",
        "six",
        "tensorflow>=2.15",
        "tqdm",
    ],
    extras_require={
        # Estimator is gone after 2.15, and later pyarrow needs a NumPy that 2.15 cannot use.
        "estimator": ["tensorflow==2.15.*", "pyarrow<=21"],
        "torch": TORCH,
        # This brings FBGEMM's build for CUDA. docs/frameworks.md says how to install that for the CPU.
        "torchrec": [*TORCH, "torchrec>=1.8"],
        # Object storage. Other stores need their own fsspec package beside it, such as gcsfs.
        "remote": ["fsspec"],
        "s3": S3,
        "delta": DELTA,
        # It needs Java too. mapInArrow needs the pandas that "sql" brings.
        "spark": ["pyspark[sql]>=4"],
        "prepare": PREPARE,
        "test": TEST,
        # grpcio-tools is absent because it holds protobuf back: `tools/env protos` keeps it apart.
        "dev": [*TEST, *OTHER_STORES, *LINT, "pandas"],
    },
    entry_points={"console_scripts": ["easyinput = easyinput.cli:main"]},
)
