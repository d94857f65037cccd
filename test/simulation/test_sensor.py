"""The simulated cameras against residuals that were measured on flat tiles of the real ones' frames."""

import cv2
import numpy as np
import pytest

from depth_sr_ros.simulation.sensor import AZURE_KINECT, KINECT_V2, Sensor

# The 10th to the 90th percentile of the deviation, in % of the range, and of neighbours' correlation; the exponent.
MEASURED = [
    (AZURE_KINECT, (0.06, 0.11, 0.27), (0.52, 0.67, 0.80), -0.47),
    (KINECT_V2, (0.09, 0.19, 0.66), (0.61, 0.71, 0.81), -0.27),
]


@pytest.mark.parametrize(("sensor", "deviations", "correlations", "exponent"), MEASURED)
def test_the_noise_is_the_real_cameras(sensor, deviations, correlations, exponent):
    random, (row, column) = np.random.default_rng(0), np.mgrid[:16, :16].reshape(2, -1)
    reflectance = np.kron(np.exp(random.normal(0, 1, (8, 8))), np.ones((64, 64))).astype(np.float32)
    depth_m, infrared = sensor.capture(random, np.full((512, 512), 1.3, np.float32), reflectance, (512, 512))
    assert np.abs(depth_m * 1000 - np.rint(depth_m * 1000)).max() < 1e-3

    tiles, signals = (
        image.reshape(8, 64, 8, 64)[:, 24:40, :, 24:40].swapaxes(1, 2).reshape(64, -1) for image in (depth_m, infrared)
    )
    tiles, signals = tiles[tiles.all(1)], signals[tiles.all(1)]
    plane = np.c_[row, column, np.ones(256)]
    off = (tiles - tiles @ np.linalg.pinv(plane).T @ plane.T).reshape(-1, 16, 16)
    deviation = off.std((1, 2))
    assert np.median(deviation) / 1.3 * 100 == pytest.approx(deviations[1], rel=0.2)
    assert (
        deviations[0] * 0.7 < np.quantile(deviation / 1.3 * 100, 0.1)
        and np.quantile(deviation / 1.3 * 100, 0.9) < deviations[2]
    )
    assert np.median((off[..., 1:] * off[..., :-1]).mean((1, 2)) / deviation**2) == pytest.approx(
        correlations[1], abs=0.07
    )
    assert np.polyfit(np.log(signals.mean(1)), np.log(deviation), 1)[0] == pytest.approx(exponent, abs=0.08)


def test_dark_print_reads_deeper_and_outliers_pass_both_surfaces():
    random, right = np.random.default_rng(0), np.broadcast_to(np.arange(256) >= 130, (256, 256))
    flat, two = np.ones((256, 256), np.float32), (1 + right).astype(np.float32)
    printed_m = Sensor(noise=0, dark_bias=0.003).measure(random, flat, 1 / two**3, (64, 64))
    assert printed_m[:, 35].mean() - printed_m[:, 29].mean() > 0.003
    wild_m = Sensor(noise=0, outliers=0.5).measure(random, two, flat, (64, 64))
    assert wild_m.min() < 0.9 and wild_m.max() > 2.1 and np.ptp(wild_m[:, :28]) < 0.01


def test_glossy_patches_drop_out_with_their_infrared():
    flat = np.ones((64, 64), np.float32)
    depth_m, infrared = Sensor(glossy=0.25).capture(np.random.default_rng(0), flat, flat, (64, 64))
    assert 0.02 < (depth_m == 0).mean() < 0.4 and infrared[depth_m == 0].max() < 0.02
    assert cv2.connectedComponents((depth_m == 0).view(np.uint8))[0] < 12


def test_binning_averages_the_valid_readings_and_needs_half_of_them():
    depth_m, infrared = np.ones((8, 8), np.float32), np.ones((8, 8), np.float32)
    depth_m[:, 2:] = 2
    infrared[4:, 0] = infrared[4:, 5:] = 0
    sensor = Sensor(noise=0, blur_px=0, multipath=0, weakest=0.05, binning=4)
    found_m = sensor.measure(np.random.default_rng(0), depth_m, infrared, (2, 2))
    np.testing.assert_allclose(found_m, [[1.5, 2], [5 / 3, 0]], rtol=1e-5)
