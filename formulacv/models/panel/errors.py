"""The standard errors that a `feols` fit was asked for, in fixest's words."""

from typing import NamedTuple

from formulacv.arguments import shown
from formulacv.errors import ArgumentError
from formulacv.formula.absorbing import grouping_keys
from formulacv.formula.frame import ModelFrame
from formulacv.formula.panel import Grouping
from formulacv.formula.source import RowVector, Source
from formulacv.inference.clustering import Clusters, cluster_variables
from formulacv.user_data import PerRow

_TYPES = dict.fromkeys(["iid", "standard", "normal"], "const")
_TYPES |= dict.fromkeys(["hetero", "hc1", "white", "robust"], "HC1")
_TYPES |= {"hc2": "HC2", "hc3": "HC3"}
_WAYS = {"cluster": 1, "twoway": 2}


def named_keys(source: Source, cluster: object, vcov: object = None) -> list[tuple[str, ...]]:
    """The keys that some values of `cluster=` name, whose gaps make a row incomplete."""
    is_several = isinstance(cluster, (list, tuple)) and len(cluster) < len(source.index)
    texts = [*cluster] if is_several else [cluster]  # type: ignore[misc]
    texts += vcov.split("~")[1:] if isinstance(vcov, str) else []
    return [
        keys
        for text in texts
        if isinstance(text, str)
        for keys in ([(text,)] if source.has_key(text) else grouping_keys(text))
        if all(map(source.has_key, keys))
    ]


def _kept(frame: ModelFrame, way: PerRow) -> str | RowVector:
    if not (isinstance(way, str) and frame.source.has_key(way)):
        frame.per_row(way, "cluster")  # which refuses a misspelt name, or a vector with gaps
    if isinstance(way, str):
        return way
    source = frame.source
    return RowVector(source.per_row(way, "cluster").set_axis(source.index), source, "cluster=")


class Errors(NamedTuple):
    """A `type` as in `vcov`, and any clusters as names or as vectors that follow their rows."""

    type: str
    clusters: tuple[str | RowVector, ...] = ()

    @classmethod
    def read(cls, frame: ModelFrame, vcov: object, cluster: Clusters | None) -> "Errors":
        word, source = vcov.lower() if isinstance(vcov, str) else None, frame.source
        if cluster is not None and not (vcov is None or word in _WAYS):
            raise ArgumentError(f"cluster= decides the errors, so leave out vcov={shown(vcov)}.")
        groups = source.panel_keys or [each.name for each in frame.formula.effects or ()]
        if cluster is None and word in _WAYS and len(groups) >= _WAYS[word]:
            cluster = list(groups[: _WAYS[word]])
        elif isinstance(vcov, str) and vcov.partition("~")[0].strip() in ("", "cluster"):
            cluster = vcov.partition("~")[2] or cluster
        if cluster is not None:
            return cls("HC1", tuple(_kept(frame, way) for way in cluster_variables(frame, cluster)))
        if vcov is None or word in _TYPES:
            return cls(_TYPES[word or "iid"])
        raise ArgumentError(
            f"vcov={shown(vcov)} is not a kind of standard error for this fit. Write 'iid', "
            "'hetero', or cluster='state'; a matrix or a function goes to summary(fit, vcov=)."
        )

    def variables(self, source: Source) -> list[PerRow]:
        return [way if isinstance(way, str) else way.on(source).values for way in self.clusters]

    def first_grouping(self, source: Source) -> Grouping | None:
        """The clusters of the first way."""
        for way in self.variables(source):
            if isinstance(way, str):
                return source.grouping(*named_keys(source, way)[0])
            return Grouping.of(("cluster",), [way])
        return None
