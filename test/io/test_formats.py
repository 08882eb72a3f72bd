import pytest

from linstereo_ros.faults import Fault
from linstereo_ros.io.formats import read_pfm


@pytest.mark.parametrize("size", ["9" * 5000 + " 1", "0 " + "9" * 25, "0 0", "7 7"], ids=range(4))
def test_a_pfm_with_an_impossible_size_is_a_fault(tmp_path, size):
    (tmp_path / "any.pfm").write_bytes(f"Pf\n{size}\n-1.0\n".encode() + bytes(16))
    with pytest.raises(Fault, match=r"not a PFM|cut off"):
        read_pfm(tmp_path / "any.pfm")
