"""What runs in the peers' environment. Importing this switches off their usage reports and downloads."""

import os
import sys

os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    YOLO_OFFLINE="1",
    YOLO_AUTOINSTALL="0",
    YOLO_VERBOSE="0",
    NO_ALBUMENTATIONS_UPDATE="1",
    TQDM_DISABLE="1",
)
sys.modules["openvino_telemetry"] = None  # OpenVINO then falls back on a stub that sends nothing
