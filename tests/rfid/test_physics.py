from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltguard.core.errors import DataError
from beltguard.rfid import physics, sample
from beltguard.rfid.touchstone import read_touchstone

TABLE_3_DB = [[-0.27, -0.278, -0.324, -0.334, -0.34, -0.346], [-0.394, -0.406, -0.384, -0.369, -0.365, -0.345]]


def test_table_3_lists_s11_and_not_tau():
    np.testing.assert_allclose(physics.s11_db(sample.TABLE_3_OHM), TABLE_3_DB, atol=0.0011)
    assert physics.power_transmission(15.96 + 220.15j) == pytest.approx(0.267, abs=5e-4)
    assert physics.power_transmission_db(15.96 + 220.15j) == pytest.approx(-5.74, abs=5e-3)
    assert physics.power_transmission(18 + 164j) == 1


@given(st.floats(1, 500), st.floats(-500, 500), st.sampled_from([25, 50, 75]), st.booleans())
def test_any_impedance_survives_a_touchstone_file(resistance, reactance, port, polar):
    reflection = (complex(resistance, reactance) - port) / (complex(resistance, reactance) + port)
    pair = (abs(reflection), np.angle(reflection, deg=True)) if polar else (reflection.real, reflection.imag)
    Path("any.s1p").write_text(f"# MHz S {'MA' if polar else 'RI'} R {port}\n915 {pair[0]:.15g} {pair[1]:.15g}\n")
    assert read_touchstone(Path("any.s1p")).impedance_ohm(915) == pytest.approx(complex(resistance, reactance))


def test_the_link_budget():
    assert physics.path_loss_db(1.0) == pytest.approx(31.68, abs=0.01)
    assert physics.threshold_power_dbm(1.0, 0.5, 2.0) == pytest.approx(-18 + 31.68 - 6 - 2 + 3.01, abs=0.01)
    reach = physics.read_range_m(30, 0.267, 2.2, polarisation=0.5)
    assert physics.threshold_power_dbm(reach, 0.267, 2.2, polarisation=0.5) == pytest.approx(30)
    near, far = physics.backscattered_power_dbm(30, np.array([1.0, 2.0]), 1.0, 2.0)
    assert (near, near - far) == pytest.approx((30 + 16 - 63.35, 12.04), abs=0.01)


def test_the_simulator_passes_through_table_3():
    assert sample.sensor("vertical", 0.5, 1) == pytest.approx((15.96 + 220.15j, 2.218))
    assert sample.sensor("vertical", 4.0, 2) == pytest.approx((30.31 + 261.87j, 1.727))
    table = sample.paper_table(np.random.default_rng(0))
    assert table["cracked"].value_counts().to_dict() == {"cracked": 180, "healthy": 60}
    assert (table["width"] == "wide").sum() == 150 and table["resistance"].min() > 0


@pytest.mark.parametrize(
    "text",
    [
        "# MHz S RI R 50\n900 0 0.4\n930 0 0.6",
        "\ufeff! 25 °C\r\n#hz ma s\r\n915e6\t0.5\t90 ! a note\r\n",
        "# kHz S DB R 50\n915000 -6,0206 90",
        "0.915 0.5 90",
        "# MHz Z RI R 100\n915 0.3 0.4",
        "# MHz Y RI R 50\n915 0.6 -0.8",
        "[Version] 2.0\n# MHz Z RI\n[Number of Ports] 1\n[Reference]\n75\n[Network Data]\n915 30 40\n[End]",
    ],
)
def test_every_touchstone_form_gives_the_same_impedance(tmp_path, text):
    (tmp_path / "a.s1p").write_bytes(text.encode())
    assert read_touchstone(tmp_path / "a.s1p").impedance_ohm(915) == pytest.approx(30 + 40j, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# MHz S RI\n915 1 0 0 0 0 0 1 0", "row 2: is not a frequency and two numbers"),
        ("! nothing", "no measurements"),
        ("# MHz G RI\n915 0 0", "option line"),
        ("# MHz S RI\n800 0 0\n900 0 0", "covers 800 to 900 MHz"),
    ],
)
def test_a_bad_touchstone_file_is_explained(tmp_path, text, message):
    (tmp_path / "a.s1p").write_text(text)
    with pytest.raises(DataError, match=message):
        read_touchstone(tmp_path / "a.s1p").impedance_ohm(915)


def test_measured_touchstone_files(shared_data):
    sweeps = {path.stem: read_touchstone(path) for path in (shared_data / "touchstone").glob("*.s1p")}
    assert physics.s11_db(sweeps["monopole868_nocoax_v0"].impedance_ohm(834.06)) == pytest.approx(-8.15, abs=0.01)
    assert physics.s11_db(sweeps["ring_slot_measured"].impedance_ohm(85_850)) == pytest.approx(-23.12, abs=0.01)
    assert physics.s11_db(sweeps["loop_10m"].impedance_ohm(28)) == pytest.approx(20 * np.log10(0.82586))
