import os

import torch

# Tests run with no display, and side by side.
os.environ.pop("DISPLAY", None)
os.environ.pop("WAYLAND_DISPLAY", None)
os.environ["SDL_VIDEODRIVER"] = "dummy"
torch.set_num_threads(1)
