"""What windows draw, read back from their frames, and how they answer input."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageGrab

import quadrants as qd

pytestmark = pytest.mark.cpu_only


def frame(window):
    pixels = window.get_image() if isinstance(window, qd.GUI) else window.get_image_buffer_as_numpy()
    return pixels[..., :3]


def ink(layer):
    """The area that a shape covers, and its centre, in pixels."""
    x, y = np.indices(layer.shape) + 0.5
    return layer.sum(), (x * layer).sum() / layer.sum(), (y * layer).sum() / layer.sum()


@pytest.fixture
def gui():
    return qd.GUI(res=(200, 100), show_gui=False)


@pytest.fixture
def window():
    return qd.ui.Window("test", (200, 100), show_window=False)


@pytest.mark.parametrize(("radius", "slack"), [(1.5, 0.2), (4, 0.2), (30, 1)])
def test_a_disc_has_its_place_and_its_area(gui, radius, slack):
    gui.circle((0.3012, 0.6071), 0xFF0000, radius)
    area, *centre = ink(frame(gui)[..., 0])
    assert area == pytest.approx(np.pi * (radius - 0.5) ** 2, rel=0.08)
    assert centre == pytest.approx([60.24, 60.71], abs=slack)


def test_discs_take_colours_and_radii_each_and_skip_what_is_not_finite(gui):
    centres = np.array([[0.25, 0.5], [0.75, 0.5], [np.nan, 0.5], [1e30, 0]])
    gui.circles(centres, np.array([3, 9, 5, 5]), palette=[0x00FF00, 0x0000FF], palette_indices=[1, 0, 0, 0])
    assert ink(frame(gui)[..., 2]) == pytest.approx((np.pi * 2.5**2, 50, 50), rel=0.05)
    assert ink(frame(gui)[..., 1]) == pytest.approx((np.pi * 8.5**2, 150, 50), rel=0.05)


def test_lines_triangles_and_text(gui):
    gui.line((0.1, 0.2), (0.6, 0.2), 3, 0xFF0000)
    gui.triangle((0.5, 0.3), (0.9, 0.3), (0.5, 0.9), 0x00FF00)
    gui.text("HHH", (0.1, 0.9), 20, 0x0000FF)
    red, green, blue = np.moveaxis(frame(gui), 2, 0)
    assert ink(red) == pytest.approx((500, 70, 20), rel=0.1)
    assert ink(green) == pytest.approx((80 * 60 / 2, 380 / 3, 50), rel=0.06)
    x, y = np.nonzero(blue)
    assert 20 <= x.min() < 25 and 68 < y.min() < y.max() <= 90


def test_an_arrow_has_its_barbs_at_its_head(gui):
    gui.arrow((0.1, 0.5), (0.8, 0))
    x, y = np.nonzero(frame(gui)[..., 0] > 0.3)
    assert (x.min(), x.max()) == pytest.approx((20, 180), abs=1.5)
    assert x[np.abs(y - 50) > 3].min() == pytest.approx(180 - 32 * np.sqrt(0.5), abs=2)


@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_an_image_is_indexed_from_the_bottom_left(gui, channels, tmp_path):
    data = np.random.default_rng(1).uniform(-0.2, 1.2, (200, 100, *channels)).astype(np.float32)
    field = qd.Vector.field(*channels, qd.f32, (200, 100)) if channels else qd.field(qd.f32, (200, 100))
    field.from_numpy(data)
    gui.set_image(field)
    gui.show(tmp_path / "frame.png")
    green = np.array(Image.open(tmp_path / "frame.png"))[::-1, :, 1].T
    np.testing.assert_allclose(green / 255, (data[..., 1] if channels else data).clip(0, 1), atol=1 / 254)
    assert gui.frame == 1 and not frame(gui).any()


def test_a_fast_gui_keeps_its_image():
    gui = qd.GUI(res=4, show_gui=False, fast_gui=True)
    gui.set_image(np.ones((4, 4)))
    gui.show()
    assert frame(gui).all()


def test_a_canvas_draws_in_order_over_a_background_that_is_chosen_last(window):
    canvas, points = window.get_canvas(), qd.Vector.field(2, qd.f32, 3)
    points.from_numpy(np.array([[0.1, 0.1], [0.5, 0.1], [0.1, 0.9]]))
    canvas.triangles(points, (1, 0, 0))
    canvas.circles(points, 0.05, per_vertex_color=np.array([[0, 1.0, 0]] * 3))
    canvas.lines(np.array([[0.6, 0.5], [0.0, 0.0], [0.9, 0.5]]), 0.04, np.array([0, 2]), (1, 1, 0))
    points.fill(0)
    canvas.set_background_color((0, 0, 1))
    shown = frame(window)
    assert [shown[at].tolist() for at in [(40, 30), (21, 11), (150, 50), (150, 80)]] == [
        [1, 0, 0],
        [0, 1, 0],
        [1, 1, 0],
        [0, 0, 1],
    ]
    window.show()
    assert (frame(window) == (0, 0, 1)).all()


def test_a_canvas_stretches_an_image(window):
    window.get_canvas().set_image(np.tile(np.linspace(0, 1, 20), (10, 1)))
    np.testing.assert_allclose(frame(window)[77, :, 0], np.linspace(0, 1, 100), atol=0.06)


def click(window, x, y):
    """In pixels from the top left. It comes and goes between two frames."""
    window._input.cursor = (x / 200, 1 - y / 100)
    window._input.report(qd.ui.PRESS, qd.ui.LMB)
    window._input.report(qd.ui.RELEASE, qd.ui.LMB)
    window.show()


def test_widgets_answer_a_click_once(window):
    def panel():
        with window.get_gui().sub_window("Settings", 0, 0, 1, 1) as widgets:
            return widgets.button("go"), widgets.checkbox("on", False), widgets.slider_int("n", 3, 0, 8)

    for y, expected in [
        (30, (True, False, 3)),
        (55, (False, True, 3)),
        (77, (False, False, 6)),
        (95, (False, False, 3)),
    ]:
        click(window, 148, y)
        assert panel() == expected
        window.show()
        assert panel() == (False, False, 3)


def test_the_widgets_of_a_gui_keep_their_values(gui):
    slider, pressed = gui.slider("size", 10, 20), gui.button("go")
    click(gui, 100, 10)
    click(gui, 100, 30)
    gui.show()
    assert slider.value == pytest.approx(15)
    assert [event.key for event in gui.get_events(gui.PRESS)] == [gui.LMB, gui.LMB, pressed]
    assert not gui.get_event()


def test_the_camera_flies_and_turns(window, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", iter([0, 0.5, 1]).__next__)
    camera = qd.ui.Camera()
    camera.track_user_inputs(window)
    window._input.held |= {"w", "a"}
    camera.track_user_inputs(window, movement_speed=0.1)
    assert list(camera.curr_position) == pytest.approx([3, 0, 3])
    window._input.held, window._input.cursor = {qd.ui.RMB}, (np.pi / 4, 0)
    camera.track_user_inputs(window, hold_key=qd.ui.RMB)
    assert list(camera.curr_lookat) == pytest.approx([2, 0, 3])


@pytest.mark.parametrize("heeds_running", [True, False])
def test_a_recording_ends_after_its_frames(tmp_path, heeds_running):
    reached = []
    with qd.ui.record(tmp_path / "out.gif", frames=3):
        gui = qd.GUI(res=16)
        while gui.running or not heeds_running:
            gui.clear(0x400000 * (gui.frame + 1))
            gui.show()
        reached.append("the end")
    assert bool(reached) == heeds_running
    with Image.open(tmp_path / "out.gif") as gif:
        assert [gif.seek(at) or gif.convert("RGB").getpixel((0, 0))[0] for at in range(gif.n_frames)] == [64, 128, 192]


def test_a_gif_keeps_every_grey(tmp_path):
    with qd.ui.record(tmp_path / "out.gif"):
        gui = qd.GUI(res=(256, 1))
        gui.set_image(np.arange(256, dtype=np.uint8)[:, None])
        gui.show()
    with Image.open(tmp_path / "out.gif") as gif:
        np.testing.assert_array_equal(gif.convert("L"), [np.arange(256)])


def test_a_closed_window_ends_a_program_that_does_not_look(gui):
    gui.close()
    with pytest.raises(SystemExit):
        for _ in range(100):
            gui.show()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda gui, _: gui.set_image(np.zeros((5, 5))), "resolution"),
        (lambda gui, _: gui.set_image(np.zeros((200, 100), int)), "unsigned"),
        (lambda gui, _: gui.circles(np.zeros((4, 3))), r"shape \(n, 2\)"),
        (lambda gui, _: gui.circles(np.zeros((4, 2)), color=(1.0, 0, 0)), "one colour"),
        (lambda gui, _: gui.circles(np.zeros((1, 2)), palette=[1], palette_indices=[1]), "from 0 to 0"),
        (lambda _, window: window.get_canvas().lines(np.zeros((2, 2)), 0.1, np.array([0, 2])), "from 0 to 1"),
        (lambda _, window: window.get_scene().particles(np.zeros((2, 3)), 1, per_vertex_radius=[1]), "only 1 radii"),
        (lambda *_: qd.GUI(res=(0, 4)), "positive"),
    ],
)
def test_mistakes_are_explained(gui, window, mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(gui, window)


@pytest.mark.parametrize(
    ("preamble", "message"),
    [("", "no display"), ("import sys; sys.modules['pygame'] = None", 'pip install "quadrants[ui]"')],
)
def test_what_is_missing_is_named(preamble, message):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("DISPLAY", "WAYLAND", "XDG", "SDL"))
    }
    command = [sys.executable, "-c", f"{preamble}\nimport quadrants as qd; qd.GUI()"]
    assert message in subprocess.run(command, env=environment, capture_output=True, text=True).stderr


@pytest.fixture
def display():
    """An X server of this test's own. Without `-noreset` it would restart after each screenshot."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "400x400x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_an_example_answers_the_mouse_and_a_key_in_a_real_window(display):
    environment = {**os.environ, "DISPLAY": display, "SDL_VIDEODRIVER": "x11"}

    def act(*words):
        return subprocess.check_output(["xdotool", *words], env=environment, text=True, timeout=120)

    def wait_for_sparks(are_right):
        for _ in range(1200):
            assert program.poll() is None
            y, x = np.nonzero(np.array(ImageGrab.grab(xdisplay=display))[..., 0] > 200)
            if len(x) and are_right(x, y):
                return
            time.sleep(0.1)
        pytest.fail("the sparks never got there")

    with subprocess.Popen(
        [sys.executable, Path(__file__).parents[1] / "examples/sparks.py"], env=environment
    ) as program:
        try:
            wait_for_sparks(lambda x, y: True)
            under_cursor = act("mousemove", "300", "80", "getmouselocation").split("window:")[1].strip()
            act("windowfocus", under_cursor, "mousedown", "1")
            wait_for_sparks(lambda x, y: np.hypot(x - 300, y - 80).max() < 60)
            act("mouseup", "1", "key", "Escape")
            assert program.wait(120) == 0
        finally:
            program.kill()
