"""The paper's architectures as a user would write them, and two models of the hub."""

from torch import Tensor, nn

from ambiguity.methods.networks.architectures import made_bayesian


def mlp() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Linear(784, 256), nn.ReLU(), nn.Dropout(0.6)),
        *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.6), nn.Linear(128, 10)),
    )


def mnist_cnn() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.6)),
        *(nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.6)),
        *(nn.Flatten(), nn.Linear(800, 128), nn.ReLU(), nn.Dropout(0.6), nn.Linear(128, 10)),
    )


def bayesian_cnn() -> nn.Sequential:
    return made_bayesian(mnist_cnn())


def cifar_cnn() -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(after, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(
        *layers,
        *(nn.Flatten(), nn.Linear(2048, 128), nn.ReLU(), nn.Dropout(0.6)),
        *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.6), nn.Linear(64, 10)),
    )


def resnet50_with_head() -> nn.Sequential:
    """For skin lesions. Its residual branches start at zero, or untrained logits would explode."""
    from torchvision.models import resnet50

    backbone = resnet50(zero_init_residual=True)
    backbone.fc = nn.Identity()
    return nn.Sequential(
        *(backbone, nn.Linear(2048, 512), nn.ReLU(), nn.Dropout(0.6)),
        *(nn.Linear(512, 64), nn.ReLU(), nn.Dropout(0.6), nn.Linear(64, 7)),
    )


class SmallTransformer(nn.Module):
    """It branches on its input, so `torch.fx` cannot trace it."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.embedding = nn.Embedding(1000, width)
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(width, 4)

    def forward(self, tokens: Tensor) -> Tensor:
        if tokens.shape[1] > 512:
            tokens = tokens[:, :512]
        return self.head(self.encoder(self.embedding(tokens)).mean(dim=1))


def distilbert() -> nn.Module:
    from transformers import AutoModelForSequenceClassification

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return AutoModelForSequenceClassification.from_pretrained(name)


def vit() -> nn.Module:
    from transformers import AutoModelForImageClassification

    return AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
