"""Recover a photograph from 40% as many measurements as pixels, and learn its prior on the way.

Run: python photograph.py [PICTURE]. The photograph is scikit-learn's china.jpg, by danielbuechele
(https://www.flickr.com/photos/danielbuechele/), under CC BY 2.0.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.fft import dctn, idctn
from scipy.sparse.linalg import LinearOperator
from sklearn.datasets import load_sample_image

import plefka_sym as ps

BLOCK, SHARE, NOISE = 16, 0.4, 0.01


def main(picture=None, side=416):
    rng = np.random.default_rng(0)
    photograph = load_sample_image("china.jpg")[:side, :side].mean(axis=2).ravel() / 255 - 0.5
    camera, basis = scrambled_cosines(side**2, rng), block_cosines(side)
    y = camera @ photograph + rng.normal(0, NOISE, camera.shape[0])

    # Most coefficients are small and a few are large. The weights and variances are learned.
    prior = ps.priors.GaussianMixture(means=[0, 0])
    solution = ps.solve(ps.GLM(camera @ basis, y, prior, ps.channels.Gaussian(NOISE**2)))

    images = {"least squares": camera.T @ y, "posterior mean": basis @ solution.mean}
    errors = {name: np.mean((image - photograph) ** 2) for name, image in images.items()}
    errors["expected by the solver"] = solution.variance.mean()
    print(*solution.verdict(), sep="\n")
    for name, error in errors.items():
        print(f"{name:>22}: peak signal-to-noise ratio {-10 * np.log10(error):.2f} dB")
    if picture:
        plot(images, side).savefig(picture, dpi=110)
    return errors


def scrambled_cosines(size, rng):
    """Flip the pixels' signs at random, take the cosine transform, and keep a random part."""
    signs, kept = rng.choice([-1, 1], size), rng.permutation(size)[: round(SHARE * size)]
    return LinearOperator(
        (len(kept), size),
        matvec=lambda image: dctn(signs * image.ravel(), norm="ortho")[kept],
        rmatvec=lambda y: signs * idctn(np.bincount(kept, y.ravel(), size), norm="ortho"),
    )


def block_cosines(side):
    """Make an image from the cosine coefficients of its blocks, as JPEG does."""
    blocks = (side // BLOCK, BLOCK) * 2
    return LinearOperator(
        (side**2, side**2),
        matvec=lambda x: idctn(x.reshape(blocks), axes=(1, 3), norm="ortho").ravel(),
        rmatvec=lambda image: dctn(image.reshape(blocks), axes=(1, 3), norm="ortho").ravel(),
    )


def plot(images, side):
    figure = Figure(figsize=(7, 3.95), layout="constrained")
    for ax, (name, image) in zip(figure.subplots(1, 2), images.items(), strict=True):
        ax.imshow(image.reshape(side, side), cmap="gray", vmin=-0.5, vmax=0.5)
        ax.set_title(name)
        ax.set_axis_off()
    return figure


if __name__ == "__main__":
    main(*sys.argv[1:2])
