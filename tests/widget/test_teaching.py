import numpy as np
import pytest
import tifffile

from napari_transduction import Model, segment
from napari_transduction._files.project import read_project
from napari_transduction._widget import samples

CENTRES = [(row, column) for row in range(25, 170, 45) for column in range(25, 170, 45)]


def cells(seed):
    truth = samples.nuclei(np.array(CENTRES, float), (190, 190), 11)
    return samples.microscope(truth, np.random.default_rng(seed))


def click_five(user):
    controls = user.dock()
    controls.target.value = "objects"
    user.press(controls.new_seeds)
    seeds = controls.seeds.value
    for centre in CENTRES[:5]:
        seeds.paint(centre, seeds.selected_label)
    user.wait()
    return controls, seeds


def cells_found(user):
    return len({user.labels[centre] for centre in CENTRES} - {0})


def test_found_cells_are_clicks_that_one_gesture_or_undo_removes(user, tmp_path):
    user.viewer.add_image(cells(0))
    controls, seeds = click_five(user)
    clicks = seeds.data.copy()
    user.press(controls.find)
    assert cells_found(user) >= 15
    user.undo()
    np.testing.assert_array_equal(seeds.data, clicks)
    user.redo()

    controls.more_finds.value = controls.more_finds.min
    user.wait()
    assert cells_found(user) < 15
    controls.more_finds.value = -50
    user.wait()
    assert cells_found(user) >= 15

    found = seeds.data.copy()
    false = next(centre for centre in CENTRES[5:] if user.labels[centre])
    user.drag(seeds, (false[0] + 5, false[1]), shift=True)
    assert not user.labels[false]
    user.undo()
    np.testing.assert_array_equal(seeds.data, found)
    user.redo()

    user.choose_file(controls.save_project, tmp_path / "cells.transduction")
    user.choose_file(controls.open_project, tmp_path / "cells.transduction")
    user.press(controls.find)
    assert not user.labels[false]
    user.choose_file(controls.save_model, tmp_path / "cells.model")
    assert len(Model.load(tmp_path / "cells.model").images) == 1


def test_a_saved_model_is_applied_and_starts_each_image_of_a_folder(model, tmp_path):
    (tmp_path / "images").mkdir()
    for number in (1, 2):
        tifffile.imwrite(tmp_path / "images" / f"{number}.tif", cells(number))
    model.viewer.add_image(cells(0))
    controls, _ = click_five(model)
    model.press(controls.accept)
    model.choose_file(controls.save_model, tmp_path / "cells.model")
    controls.image.value = model.viewer.add_image(cells(3))
    model.choose_file(controls.apply_model, tmp_path / "cells.model")
    assert cells_found(model) >= 15

    model.choose_file(controls.save_project, tmp_path / "cells.transduction")
    model.undock()
    controls = model.dock()
    model.choose_file(controls.open_project, tmp_path / "cells.transduction")
    controls.images_folder.value = tmp_path / "images"
    controls.from_model.value = True
    model.press(controls.start)
    assert cells_found(model) >= 15
    model.press(controls.next)
    assert controls.image.value.name == "2"
    assert cells_found(model) >= 15
    assert len(np.unique(tifffile.imread(next((tmp_path / "images" / "labels").glob("1*.tif"))))) > 15


def test_a_model_of_textures_becomes_the_prior(model, discs, tmp_path):
    image, _, seeds = discs
    model.viewer.add_image(image)
    model.viewer.add_labels(seeds)
    controls = model.dock()
    controls.target.value = "classes"
    model.choose_file(controls.save_model, tmp_path / "discs.model")
    controls.image.value = model.viewer.add_image(image[::-1])
    model.choose_file(controls.apply_model, tmp_path / "discs.model")
    expected = segment(image[::-1], None, prior=Model.load(tmp_path / "discs.model")).labels
    np.testing.assert_array_equal(controls.prior.value.data, expected)
    assert np.mean(model.labels == expected) > 0.98

    controls.image.value = model.viewer.add_image(np.dstack([image, image, image[::-1]]), rgb=True)
    model.wait()
    model.choose_file(controls.apply_model, tmp_path / "discs.model")
    assert "channel" in model.status
    assert controls.prior.value is None


@pytest.mark.parametrize("target", ["regions", "objects"])
def test_find_the_rest_asks_for_clicks(model, target):
    model.viewer.add_image(cells(0))
    model.dock().target.value = target
    model.wait()
    model.press(model.controls.find)
    assert "click about five cells" in model.status


def test_boxed_cells_are_examples_and_a_model_grows_until_it_is_forgotten(model):
    model.viewer.add_image(cells(0))
    controls, _ = click_five(model)
    model.press(controls.find)
    controls.image.value = model.viewer.add_image(cells(1))
    model.press(controls.draw_box)
    controls.boxes.value.add_rectangles(np.array([[10, 10], [40, 40]]))
    model.press(controls.find)
    assert "2 images" in controls.found.value
    assert not controls.seeds.value.data[15:35, 15:35].any()
    model.press(controls.forget_model)
    model.press(controls.find)
    assert "1 image." in controls.found.value


def test_a_cancelled_search_changes_nothing(model):
    model.viewer.add_image(cells(0))
    controls, seeds = click_five(model)
    clicks = seeds.data.copy()
    controls.find.native.click()
    model.press(controls.cancel)
    assert model.status == "Cancelled."
    np.testing.assert_array_equal(seeds.data, clicks)


def test_save_and_next_teaches_corrections_alone_and_the_model_outlasts_napari(model, tmp_path):
    for number in range(4):
        tifffile.imwrite(tmp_path / f"{number}.tif", cells(number + 1))
    model.viewer.add_image(cells(0))
    controls, _ = click_five(model)
    model.press(controls.find)
    controls.images_folder.value = tmp_path
    controls.from_model.value = True
    model.press(controls.start)
    model.press(controls.next)
    assert "1 image." in controls.found.value

    def correct():
        seeds = model.controls.seeds.value
        seeds.data[seeds.data == model.labels[CENTRES[5]]] = 0
        seeds.paint(CENTRES[5], seeds.selected_label)
        model.wait()

    correct()
    controls.next.native.click()
    model.press(controls.cancel)  # which stops the teaching, and not the saving
    assert controls.image.value.name == "2"
    assert "1 image." in controls.found.value
    correct()
    model.press(controls.next)
    assert "2 images" in controls.found.value
    projects = sorted((tmp_path / "labels" / "projects").iterdir())
    assert ["model" in read_project(path)["extras"] for path in projects] == [False, False, False, True]

    model.undock()
    model.viewer = type(model.viewer)()
    controls = model.dock()
    controls.images_folder.value = tmp_path
    model.press(controls.start)
    model.choose_file(controls.save_model, tmp_path / "cells.model")
    assert len(Model.load(tmp_path / "cells.model").images) == 2


def test_a_model_goes_to_the_image_that_was_just_opened_and_counts_no_image_twice(model, tmp_path):
    first = model.viewer.add_image(cells(0))
    controls, seeds = click_five(model)
    model.choose_file(controls.save_model, tmp_path / "cells.model")
    model.choose_file(controls.apply_model, tmp_path / "cells.model")
    assert controls.image.value is first
    assert "1 image." in controls.found.value

    before = seeds.data.copy()
    second = model.viewer.add_image(cells(1))
    model.choose_file(controls.apply_model, tmp_path / "cells.model")
    assert controls.image.value is second
    assert cells_found(model) > 5
    np.testing.assert_array_equal(seeds.data, before)


def test_the_line_under_find_the_rest_follows_the_work(model):
    model.viewer.add_image(cells(0))
    controls, seeds = click_five(model)
    assert controls.found.value == "Click about five cells, then press Find the rest."
    model.press(controls.find)
    for place in (controls.more_finds.max, controls.more_finds.min):
        controls.more_finds.value = place
        model.wait()
        assert controls.found.value.startswith(f"Found {len(np.unique(seeds.data[seeds.data > 0])) - 5} cell")


def test_another_kind_of_image_is_told_to_take_a_new_model(model):
    model.viewer.add_image(cells(0))
    controls, _ = click_five(model)
    model.press(controls.find)
    model.viewer.add_image(np.dstack([cells(1), cells(2), cells(3)]), rgb=True)
    model.press(controls.new_seeds)
    for centre in CENTRES[:5]:
        controls.seeds.value.paint(centre, controls.seeds.value.selected_label)
    model.wait()
    model.press(controls.find)
    assert model.status.endswith("press New model.")
    model.press(controls.forget_model)
    model.press(controls.find)
    assert cells_found(model) > 5
