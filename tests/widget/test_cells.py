import numpy as np
from napari.layers import Image, Points

from napari_transduction import segment, segment_layers
from napari_transduction._widget import samples

CENTRES = np.array([(30, 30), (30, 95), (70, 62)])


def background_only(discs):
    return (discs[2] == 1).astype(np.uint8)


def test_a_click_each_then_split_and_merge(user, dice):
    truth = samples.nuclei(np.array([(40.0, 40), (40, 60), (90, 90), (90, 30)]), (128, 128), 13)
    user.viewer.add_image(samples.microscope(truth, np.random.default_rng(0)))
    controls = user.dock()
    controls.target.value = "objects"
    user.press(controls.new_seeds)
    seeds = controls.seeds.value
    assert seeds.selected_label == 2
    user.key("B")
    user.drag(seeds, (10, 8), (10, 120), (64, 118), (66, 8), (118, 8), (118, 120))
    assert seeds.selected_label == 1
    user.key("B")
    for centre in [(90, 90), (90, 30), (40, 40)]:
        user.drag(seeds, centre)
    assert [user.labels[centre] for centre in [(90, 90), (90, 30), (40, 40)]] == [2, 3, 4]
    user.drag(seeds, (40, 60))
    assert dice(user.labels == 4, truth == 2) > 0.85
    assert dice(user.labels == 5, truth == 3) > 0.85

    user.drag(seeds, (40, 60), label=4, mode="fill")
    assert user.labels[40, 60] == user.labels[40, 40] == 4
    assert seeds.selected_label == 5
    for centre in [(90, 86), (90, 34)]:
        user.qtbot.wait(30)
        user.qtbot.mouseMove(user.canvas, user.on_screen(seeds, centre))
        user.qtbot.wait(30)
        user.key("M")
    assert user.labels[90, 90] == user.labels[90, 30] == 2
    user.undo()
    assert user.labels[90, 30] == 3
    user.key("L")
    assert seeds.selected_label == 3


def test_a_named_background_need_not_be_painted_unless_no_prior_is_learnt(model, discs):
    model.viewer.add_image(discs[0])
    seeds = np.zeros(discs[0].shape, np.uint8)
    seeds[*CENTRES[0]] = 2
    model.viewer.add_labels(seeds)
    controls = model.dock()
    controls.target.value = "objects"
    controls.background.number = 1
    model.press(controls.segment)
    np.testing.assert_array_equal(model.labels, segment(discs[0], seeds, target="objects", background=1).labels)
    controls.method.learn_prior.value = False
    model.press(controls.segment)
    assert "Two labels are needed. Stroke the background" in model.status


def test_clicks_in_a_scaled_points_layer(user, discs):
    user.viewer.add_image(discs[0], scale=(2, 2), translate=(7, 7))
    user.viewer.add_labels(background_only(discs), scale=(2, 2), translate=(7, 7))
    points = user.viewer.add_points((CENTRES[:1] * 2 + 7) / 0.5, scale=(0.5, 0.5), features={"score": [0.9]})
    controls = user.dock()
    controls.background.number = 1
    controls.points.value = points
    assert controls.target.value == "objects"
    user.press(controls.live)
    for centre in CENTRES[1:]:
        user.drag(points, (centre * 2 + 7) / 0.5, mode="add")
    assert user.labels[tuple(CENTRES.T)].tolist() == points.features["seed_label"].tolist() == [2, 3, 4]
    assert np.mean(user.labels == np.where(discs[1] == 1, 0, discs[1])) > 0.98
    points.selected_data = {0}
    points.remove_selected()
    user.wait()
    assert np.unique(user.labels).tolist() == [0, 3, 4]
    points.features = points.features.assign(seed_label=[3, 3])
    user.wait()
    assert np.unique(user.labels).tolist() == [0, 3]


def test_a_detectors_points_need_no_seeds_layer(discs):
    labels = segment_layers(Image(discs[0], scale=(3, 3)), Points(CENTRES * 3), target="objects")[0]
    assert labels.data[tuple(CENTRES.T)].tolist() == [1, 2, 3]


def test_accepted_points_stay_but_seed_nothing_more(model, discs):
    model.viewer.add_image(discs[0])
    model.viewer.add_labels(background_only(discs))
    controls = model.dock()
    controls.background.number = 1
    controls.points.value = points = model.viewer.add_points(CENTRES[:2])
    model.press(controls.live)
    model.press(controls.accept)
    points.add(CENTRES[2])
    model.wait()
    assert (len(points.data), np.unique(model.labels).tolist()) == (3, [0, 4])


def test_an_eight_bit_layer_makes_room_for_more_cells(model, discs):
    model.viewer.add_image(discs[0])
    seeds = model.viewer.add_labels(background_only(discs))
    model.dock().target.value = "objects"
    seeds.selected_label, seeds.mode = 255, "paint"
    seeds.paint((30, 30), 255)
    seeds.paint((30, 95), seeds.selected_label)
    assert (seeds.data[30, 30], seeds.data[30, 95], seeds.mode) == (255, 256, "paint")


def test_many_labels_show_the_selected_probability_only(model, discs):
    image, _, painted = discs
    painted[70, 62], painted[70, 110] = 4, 5
    model.viewer.add_image(image)
    seeds = model.viewer.add_labels(painted)
    model.press(model.dock().segment)
    expected = segment(image, painted)
    for label in (2, 4):
        seeds.selected_label = label
        (plane,) = [layer for layer in model.viewer.layers if "probability" in layer.name]
        assert plane.name == f"{model.controls.image.value.name} probability {label}"
        np.testing.assert_allclose(plane.data, expected.probability(label), atol=0.02)


def test_channel_layers_count_together(model, discs, dice):
    image, truth, seeds = discs
    channels = np.stack([np.where(truth == 2, 40, image), np.where(truth == 2, image, 40)])
    first, second = model.viewer.add_image(channels, channel_axis=0)
    model.viewer.add_labels(seeds)
    controls = model.dock()
    assert controls.image.value is first
    controls.channels.value = [second]
    model.press(controls.segment)
    np.testing.assert_array_equal(model.labels, segment(channels, seeds, channel_axis=0).labels)
    assert dice(model.labels == 2, truth == 2) > 0.95


def test_a_background_added_after_the_points_takes_no_cell(model, discs):
    model.viewer.add_image(discs[0])
    model.dock().points.value = model.viewer.add_points(CENTRES)
    model.press(model.controls.new_seeds)
    model.controls.seeds.value.data[...] = background_only(discs)
    model.press(model.controls.segment)
    assert model.labels[tuple(CENTRES.T)].all()
    assert not model.labels[0, 0]
