"""Other seeded tools, each a function from a case and one of its `SETTINGS` to labels."""

import warnings

import numpy as np
from scipy import ndimage
from skimage import feature, segmentation


def _channels(case):
    """The image from 0 to 1, channels first."""
    values = np.moveaxis(case.image.reshape(*case.seeds.shape, -1), -1, 0).astype(np.float32)
    values -= values.min()
    return values / values.max()


def _spacing(case):
    return np.divide(case.spacing, min(case.spacing)) if case.spacing else np.ones(case.seeds.ndim)


def nearest_seed(case, setting=None):
    _, nearest = ndimage.distance_transform_edt(case.seeds == 0, _spacing(case), return_indices=True)
    return case.seeds[*nearest]


def random_walker(case, beta):
    values, numbers = np.unique(case.seeds, return_inverse=True)
    options = {"mode": "cg_mg" if case.seeds.ndim == 3 else "bf", "spacing": _spacing(case), "channel_axis": 0}
    with warnings.catch_warnings(action="ignore"):
        return values[segmentation.random_walker(_channels(case).astype(float), numbers, beta, **options)]


def watershed(case, setting):
    """Flood the gradient, or the image itself up to dark or bright walls, after a blur of so many pixels."""
    relief, sigma = setting
    sigmas = sigma / _spacing(case)
    if relief == "gradient":
        slopes = [ndimage.gaussian_gradient_magnitude(each, sigmas.clip(0.5)) for each in _channels(case)]
        return segmentation.watershed(np.square(slopes).sum(0), case.seeds)
    brightness = ndimage.gaussian_filter(_channels(case).mean(0), sigmas)
    return segmentation.watershed(brightness if relief == "bright" else -brightness, case.seeds)


def growcut(case, distance_penalty):
    """ITK's FastGrowCut, which is 3D Slicer's Grow from seeds, on the mean of the channels."""
    import itk

    # It takes only volumes, and does not label their outermost voxels.
    shape = (1, *case.seeds.shape)[-3:]
    image = itk.image_from_array(np.pad(255 * _channels(case).mean(0).reshape(shape), 1, "edge"))
    seeds = itk.image_from_array(np.pad(case.seeds.astype(np.uint8).reshape(shape), 1))
    steps = (1.0, *_spacing(case))[-3:][::-1]
    image.SetSpacing(steps)
    seeds.SetSpacing(steps)
    tool = itk.FastGrowCut[type(image), type(seeds)].New(image, SeedImage=seeds, DistancePenalty=distance_penalty)
    tool.Update()
    return itk.array_from_image(tool.GetOutput())[1:-1, 1:-1, 1:-1].reshape(case.seeds.shape)


def forest(case, sigma_max):
    """A random forest on scikit-image's filter responses, as ilastik and Labkit use."""
    from sklearn.ensemble import RandomForestClassifier

    responses = feature.multiscale_basic_features(_channels(case), sigma_max=sigma_max, channel_axis=0)
    painted = case.seeds > 0
    samples = min(5000, np.count_nonzero(painted))
    trees = RandomForestClassifier(30, max_depth=12, max_samples=samples, class_weight="balanced", random_state=0)
    trees.fit(responses[painted], case.seeds[painted])
    return np.where(painted, case.seeds, trees.predict(responses.reshape(painted.size, -1)).reshape(painted.shape))


SETTINGS = {
    watershed: [("gradient", 1), ("gradient", 2), ("gradient", 4), ("dark", 2), ("bright", 2)],
    growcut: [0.0, 0.5, 3.0],
    random_walker: [130, 1000, 8000],
}
