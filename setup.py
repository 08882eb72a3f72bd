"""The metadata is here, and not in pyproject.toml, because colcon reads it here."""

from glob import glob

from setuptools import find_packages, setup

NAME = "linstereo_ros"
X86 = "platform_machine == 'x86_64' or platform_machine == 'AMD64'"
JETPACK_6 = "platform_machine == 'aarch64' and python_version == '3.10'"
LINUX_X86 = "platform_machine == 'x86_64' and sys_platform == 'linux'"  # open3d-cpu's only build
NOT_LINUX_X86 = "platform_machine != 'x86_64' or sys_platform != 'linux'"

setup(
    name=NAME,
    version="0.1.0",
    description="Learned stereo depth for ROS 2: disparity, depth and point clouds",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{part}", glob(f"{part}/*.*")) for part in ("launch", "config", "models")),
        # Not an entry point, which would be tied to the interpreter that ran colcon.
        (f"lib/{NAME}", ["scripts/linstereo"]),
    ],
    install_requires=[
        "torch>=2.2.0a0",  # so that NVIDIA's builds, such as 2.2.0a0+81ea7a4, stay
        "av>=12",
        "numpy>=1.21",
        f"numpy<2; {JETPACK_6}",  # its torch is built for NumPy 1
        "opencv-python-headless>=4.5.4",
        f"opencv-python-headless<4.12; {JETPACK_6}",  # later ones require NumPy 2
        "onnx>=1.14",
        f"openvino>=2025.0; {X86}",
        "onnxruntime>=1.17; platform_machine != 'x86_64' and platform_machine != 'AMD64'",
        "pillow>=9",
        "pyyaml",
        "rosbags>=0.11.9,<0.12",  # salvage builds on its storage classes
        "apsw",
        "lz4",
        "backports.zstd; python_version < '3.14'",
        "safetensors>=0.4",
        "tqdm",
    ],
    extras_require={
        "demo": ["scikit-image>=0.19"],
        "fuse": [f"open3d-cpu>=0.18; {LINUX_X86}", f"open3d>=0.18; {NOT_LINUX_X86}"],
        "paper": ["huggingface_hub", "addict", "einops", "omegaconf"],
        "test": [
            "pytest", "hypothesis", "ruff", "mypy", "types-PyYAML", "types-tqdm",
            "scikit-image>=0.19", "onnxruntime>=1.17", "setuptools>=70.1",
        ],
    },
    entry_points={"console_scripts": [f"linstereo = {NAME}.cli:main"]},
)  # fmt: skip
