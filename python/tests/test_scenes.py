"""Scenes in three dimensions land where the projection puts them. They need a GPU, so they are Vulkan tests."""

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.vulkan_only

# With 90 degrees over 100 pixels, from a distance of 5, a unit at the origin is 10 pixels.
SQUARE = np.array([[-2, -2, 0], [2, -2, 0], [2, 2, 0], [-2, 2, 0]], float), np.array([0, 1, 2, 0, 2, 3])


@pytest.fixture
def window():
    window, camera = qd.ui.Window("test", (160, 100), show_window=False), qd.ui.Camera()
    camera.position(0, 0, 5)
    camera.lookat(0, 0, 0)
    camera.fov(90)
    window.get_scene().set_camera(camera)
    return window


def rendered(window):
    window.get_canvas().scene(window.get_scene())
    pixels = window.get_image_buffer_as_numpy()[..., :3]
    window.show()
    return pixels


def bounds(layer):
    x, y = np.nonzero(layer > 0.5)
    return pytest.approx([x.min(), x.max() + 1, y.min(), y.max() + 1], abs=1.5)


def test_a_mesh_hides_what_is_behind_it_and_moves_between_frames(window):
    scene = window.get_scene()
    scene.ambient_light((1, 1, 1))
    window.get_canvas().set_background_color((0, 0, 1))
    for shift in (1, -3):
        scene.mesh(SQUARE[0] + (shift, 1, 0), SQUARE[1], color=(1, 0, 0))
        scene.lines(np.array([[-14, 0, -5], [14, 0, -5]]), 4, color=(0, 1, 0))
        pixels = rendered(window)
        assert bounds(pixels[..., 0]) == [60 + 10 * shift, 100 + 10 * shift, 40, 80]
        assert bounds(pixels[..., 1]) == [8, 152, 48, 52]  # the ends are round
        np.testing.assert_allclose(pixels[[80 + 10 * shift, 5], [50, 5]], [[1, 0, 0], [0, 0, 1]], atol=0.02)
    assert (rendered(window) == (0, 0, 1)).all()


@pytest.mark.parametrize("count", [1, 2000])
def test_particles_are_spheres_that_are_lit_from_the_side_of_the_light(window, count):
    scene, centres = window.get_scene(), np.zeros((count, 3))
    centres[1:, 2] = 100  # behind the camera
    scene.ambient_light((1, 0, 0))
    scene.point_light((0, 1000, 0), (0, 1, 0))
    scene.particles(centres, 1, (1, 1, 1))
    pixels = rendered(window)
    assert bounds(pixels[..., 0]) == [70, 90, 40, 60]
    assert pixels[80, 57, 1] > 0.6 and pixels[80, 44, 1] < 0.05


def test_the_colours_of_vertices_blend_across_a_triangle(window):
    window.get_canvas().triangles(np.array([[0, 0], [1, 0], [0, 1.0]]), per_vertex_color=np.eye(3))
    pixels = window.get_image_buffer_as_numpy()[..., :3]
    assert [pixels[at].argmax() for at in [(5, 5), (140, 4), (4, 90)]] == [0, 1, 2]
    assert np.ptp(pixels[53, 33]) < 0.05 < pixels[53, 33].min() and not pixels[120, 80].any()
