"""The files of `qd.tools`, read back by other libraries."""

import av
import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData

import quadrants as qd

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_picture_comes_back_as_it_was(tmp_path, channels):
    image = np.random.default_rng(0).integers(0, 256, (5, 3, channels), np.uint8)
    qd.tools.imwrite(image, tmp_path / "a.png")
    np.testing.assert_array_equal(qd.tools.imread(tmp_path / "a.png"), image)
    assert np.atleast_3d(Image.open(tmp_path / "a.png"))[0, 4, 0] == image[4, 2, 0]
    assert qd.tools.imread(tmp_path / "a.png", 3).shape == (5, 3, 3)


def test_pictures_with_more_than_eight_bits(tmp_path):
    Image.fromarray(np.array([[0x8000]], np.uint16)).save(tmp_path / "a.png")
    assert qd.tools.imread(tmp_path / "a.png").tolist() == [[[128]]]
    # A pixel is three fractions of 256, and an exponent above 128.
    (tmp_path / "a.hdr").write_bytes(
        b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 2\n" + bytes([128, 64, 0, 128, 128, 0, 0, 131])
    )
    expected = 255 * np.array([[[0.5, 0.25, 0]], [[1, 0, 0]]]) ** (1 / 2.2)
    np.testing.assert_allclose(qd.tools.imread(tmp_path / "a.hdr"), expected, atol=1)


def test_resizing_picks_pixels():
    assert qd.tools.imresize(np.arange(8).reshape(4, 2), 2, 4).tolist() == [[0, 0, 1, 1], [4, 4, 5, 5]]


def test_colours_as_integers():
    assert qd.rgb_to_hex((1, 0.5, -3)) == 0xFF7F00
    assert qd.rgb_to_hex(np.eye(3)).tolist() == [0xFF0000, 0xFF00, 0xFF]
    assert qd.hex_to_rgb(0xFF3300) == (1, 0.2, 0)


def test_videos_have_every_frame(tmp_path):
    manager, levels = qd.tools.VideoManager(tmp_path / "out", "waves.avi", framerate=10), np.linspace(0.1, 0.9, 5)
    manager.write_frames(np.full((33, 20), level) for level in levels)
    assert Image.open(tmp_path / "out/waves.gif").n_frames == 4
    manager.make_video()
    for suffix in (".mp4", ".gif"):
        with av.open(manager.get_output_filename(suffix)) as video:
            frames = list(video.decode(video=0))
        np.testing.assert_allclose([np.mean(frame.to_image()) / 255 for frame in frames], levels, atol=0.02)
        assert frames[-1].time == pytest.approx(0.4)
    manager.clean_frames()
    assert not list((tmp_path / "out/frames").iterdir())


@pytest.mark.parametrize("export", ["export_frame", "export_frame_ascii"])
def test_a_mesh_keeps_its_channels(tmp_path, export):
    points, writer = np.arange(15).reshape(5, 3) / 4, qd.tools.PLYWriter(5, 2, "quad")
    with pytest.raises(ValueError, match="add_vertex_pos"):
        writer.export(tmp_path / "early.ply")
    writer.add_vertex_pos(*points.T)
    writer.add_vertex_channel("pair", "uchar", np.arange(10).reshape(5, 2))
    writer.add_faces([0, 1, 2, 3, 1, 2, 3, 4])
    writer.add_face_id()
    getattr(writer, export)(7, tmp_path / "mesh.ply")
    mesh = PlyData.read(tmp_path / "mesh_000007.ply")
    assert mesh["vertex"][3].tolist() == (*points[3], 6, 7)
    assert (mesh["face"]["vertex_indices"][1].tolist(), mesh["face"]["id"].tolist()) == ([1, 2, 3, 4], [0, 1])
    with pytest.raises(ValueError, match="needs 5 rows"):
        writer.add_vertex_alpha(np.zeros(4))


def test_a_grid_has_a_cell_for_each_element(tmp_path):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    qd.tools.write_vtk(values, tmp_path / "heat")
    written = (tmp_path / "heat.vtr").read_bytes()
    assert b'WholeExtent="0 2 0 3 0 1"' in written and values.tobytes("F") in written
