"""skada's counterparts of our methods, with the same scaling, and the same classifier or network and steps."""

import inputs
import numpy as np
import skada
from skada import deep
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from torch import nn

BATCH, WIDTH, HIDDEN = 64, 256, 128
DEEP = {"dann": deep.DANN, "dan": deep.DAN, "deep-coral": deep.DeepCoral, "cdan": deep.CDAN, "mcc": deep.MCC}
SHALLOW = {
    "tca": lambda: skada.TransferComponentAnalysis(KNeighborsClassifier(1), kernel="linear", n_components=30, mu=1),
    "sa": lambda: skada.SubspaceAlignment(KNeighborsClassifier(1), n_components=30),
    # With unit variances, a shrinkage of a half is a ridge of 1, up to a factor that cancels.
    "coral": lambda: skada.CORAL(LogisticRegression(C=1 / inputs.WIDTH, class_weight="balanced"), reg=0.5),
    "tsl": lambda: skada.TransferSubspaceLearning(
        KNeighborsClassifier(1), n_components=30, base_method="pca", max_iter=10
    ),
}


class Network(nn.Module):
    def __init__(self, n_features, n_classes):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(n_features, WIDTH), nn.BatchNorm1d(WIDTH), nn.ReLU(), nn.Dropout(0.5))
        self.classifier = nn.Linear(WIDTH, n_classes)

    def forward(self, x, sample_weight=None):
        return self.classifier(self.encoder(x))


class Discriminator(nn.Sequential):
    def __init__(self, width):
        blocks = [(nn.Linear(n, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU()) for n in (width, HIDDEN)]
        super().__init__(*blocks[0], *blocks[1], nn.Linear(HIDDEN, 1), nn.Sigmoid(), nn.Flatten(0))

    def forward(self, x, sample_weight=None):
        return super().forward(x)


def fit_and_predict(name, X, y, domains, steps):
    X = normalize(X)
    if name in SHALLOW:
        for rows in (domains > 0, domains < 0):
            X[rows] = (X[rows] - X[rows].mean(axis=0)) / X[rows].std(axis=0)
        return SHALLOW[name]().fit(X, y, sample_domain=domains).predict(X[domains < 0])
    options = {
        "dann": {"domain_classifier": Discriminator(WIDTH)},
        "cdan": {"domain_classifier": Discriminator(1024), "max_features": 1024},
    }.get(name, {})
    options |= {"lr": 0.02, "optimizer__momentum": 0.9, "optimizer__weight_decay": 1e-3, "verbose": 0}
    network, epochs = Network(X.shape[1], y.max() + 1), steps * BATCH // np.sum(domains > 0)
    net = DEEP[name](network, "encoder", batch_size=BATCH, max_epochs=int(epochs), train_split=None, **options)
    net.fit(X, y, sample_domain=domains)
    assert [batch["train_batch_size"] for epoch in net.history for batch in epoch["batches"]] == [2 * BATCH] * steps
    return net.predict(X[domains < 0], sample_domain=domains[domains < 0])
