from pathlib import Path

from beltguard.core.config_file import load_config


def test_only_a_setting_that_takes_a_path_counts_from_the_current_folder(tmp_path):
    for folder in ("configs", "reads", "day", "healthy"):
        Path(folder).mkdir()
    Path("configs/a.yaml").write_text("job: rfid\nseed: 010\ndata: {path: logs, tags: [000123], per_tag: no}")
    settings = {"data.format": "reads", "data.groups": "day", "data.reference": "healthy"}
    config = load_config("configs/a.yaml", settings)
    assert (config.data.format, config.data.groups, config.data.reference) == ("reads", "day", tmp_path / "healthy")
    assert (config.seed, config.data.tags, config.data.per_tag) == (10, ["000123"], False)

    Path("best.onnx").touch()
    settings = {"method.name": "onnx", "method.file": "best.onnx"}
    Path("configs/b.yaml").write_text("job: tear\ndata: belt")
    assert load_config("configs/b.yaml", settings).method.file == tmp_path / "best.onnx"
