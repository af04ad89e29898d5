"""METEOR 1.5 (Denkowski and Lavie, 2014) for English, as coco-caption runs it."""

from seqcritic.metrics.meteor.metric import Meteor

__all__ = ["Meteor"]
