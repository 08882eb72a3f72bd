"""`linstereo doctor`"""

from argparse import ArgumentParser, Namespace

from linstereo_ros.cli.options import add_settings, given_settings, image_size
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.evaluation import installation
from linstereo_ros.faults import Fault, Level
from linstereo_ros.settings import MatcherSettings


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=image_size, default=(640, 480), metavar="WxH", help="default: 640x480"
    )
    add_settings(parser, MatcherSettings, without=("backend",))


def run(args: Namespace) -> None:
    options, errors = given_settings(args, MatcherSettings), 0
    from_mapping(MatcherSettings, options)
    sections = {
        "Versions": installation.versions(),
        "ROS and DDS": installation.ros(),
        "Device": installation.device(),
        "Back ends at {}x{}, each compiled first".format(*args.size): installation.backends(
            args.size, options
        ),
    }
    for title, findings in sections.items():
        print(f"\n{title}", flush=True)
        for finding in findings:
            label = f"{finding.level.name}: " if isinstance(finding, Fault) else ""
            print(f"  {label}{finding}", flush=True)
            errors += isinstance(finding, Fault) and finding.level == Level.ERROR
    if errors:
        raise Fault("installation", f"{errors} of the checks failed", "Each names its cure above")
    print("\nNo check failed.")
