from urllib.parse import unquote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from beltguard.monitor.address import Address
from beltguard.monitor.site import read_site
from beltguard.monitor.sources.base import Throttle
from tests.monitor.parts import PASSWORD


def test_the_printed_site_file_is_valid_as_it_is_and_with_every_setting_switched_on(cli, tmp_path):
    text = cli("init", "watch", "--out", "site.yaml").stdout
    assert (tmp_path / "site.yaml").read_text() == text
    assert list(read_site("site.yaml").sources) == ["chute-3"]
    assert cli("init", "watch", "--out", "site.yaml").exit_code == 2
    lines = [line.replace("# ", "", 1) if line.lstrip().startswith("#") else line for line in text.splitlines()[3:]]
    site = read_site(yaml.safe_load("\n".join(lines)))
    assert len(site.sources) == 4 and site.mqtt and site.webhook and site.sources["belt-1"].belt.loop_m == 420


@pytest.mark.parametrize(
    ("source", "rest", "words"),
    [
        ({"input": f"rtsp://me:{PASSWORD}@127.0.0.1:1/a"}, {}, "holds a password"),
        ({"input": f"http://127.0.0.1:1/a?user=me&pwd={PASSWORD}"}, {}, "holds a password"),
        ({"input": [f"rtsp://me:{PASSWORD}@127.0.0.1:1/a"]}, {}, "sources.one: input"),
        ({"input": "rtsp://me:$NOT_SET@127.0.0.1:1/a"}, {}, "NOT_SET is not set"),
        ({"input": "ftp://me:$SECRET@127.0.0.1:1/a"}, {}, "rtsp://"),
        ({"input": "rtsp://me:$SECRET@127.0.0.1:port/a"}, {}, "host[:port]"),
        ({"input": f"me:{PASSWORD}@127.0.0.1:1/a.jpg"}, {}, "starts with rtsp://"),
        ({"input": "reads.csv"}, {}, "not a video or a folder"),
        ({"password": PASSWORD}, {}, "Unknown key 'password'"),
        ({"fsp": 5}, {}, "Did you mean 'fps'"),
        ({"sure_score": 0.5}, {}, "does not apply"),
        ({"settings": {"seed": 1}}, {}, "cannot be set"),
        ({"belt": {"speed_m_s": 3, "loop_m": 400, "view_m": 1200, "direction": "up"}}, {}, "in metres"),
        ({"belt": {"speed_m_s": 3, "loop_m": 400, "view_m": 1}}, {}, "belt.direction"),
        ({}, {"mqtt": f"mqtt://me:{PASSWORD}@127.0.0.1:1"}, "mqtt.url: the address holds a password"),
        ({}, {"mqtt": {"url": "mqtts://127.0.0.1:1", "ca_file": "none.pem"}}, "none.pem"),
        ({}, {"webhook": {"url": "http://127.0.0.1:1", "token": PASSWORD}}, "environment variable"),
        ({}, {"sources": {"one": f"rtsp://me:{PASSWORD}@127.0.0.1:1/a"}}, "`input:` and `model:`"),
        ({}, {"sources": {}}, "sources"),
    ],
)
def test_a_wrong_site_is_refused_by_name_and_without_its_password(
    cli, drift_model, tmp_path, monkeypatch, source, rest, words
):
    monkeypatch.setenv("SECRET", PASSWORD)
    site = {"sources": {"one": {"input": "belt.mp4", "model": drift_model} | source}, "page": False} | rest
    (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
    result = cli("watch", "site.yaml")
    assert result.exit_code == 2 and words in result.stderr
    assert "b#c" not in result.output and "b%23c" not in result.output


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_password_arrives_whole_and_changes_no_host(password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECRET", password)
        address = Address("rtsp://me:${SECRET}@camera:554/a?b=1", "input", ("rtsp",))
    assert (unquote(address.parts.password), address.parts.hostname, address.parts.path) == (password, "camera", "/a")
    assert f"{address} {address!r}".count("${SECRET}") == 2


def test_a_whole_address_can_be_secret(monkeypatch):
    monkeypatch.setenv("CAMERA", f"RTSP://me:{PASSWORD}@camera/a")
    assert Address("$CAMERA", "input", ("rtsp",)).url == "rtsp://me:a%40b%23c%2Fd@camera/a"


@pytest.mark.parametrize(("sent", "wanted", "passed"), [(25, 5, 5), (30, 7, 7), (5, 5, 5), (2, 5, 2), (25, None, 25)])
def test_the_frame_rate_is_met_through_jitter(sent, wanted, passed):
    throttle = Throttle(wanted)
    times_s = [(at + 0.1 * (-1) ** at) / sent for at in range(100 * sent)]
    assert sum(map(throttle.passes, times_s)) == pytest.approx(100 * passed, abs=1)
