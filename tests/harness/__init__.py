"""Real clusters of `mitr` processes on loopback, for the whole-system tests."""

from harness.api import Answer, Api, Raw
from harness.cluster import Cluster, Node
from harness.process import BINARY, ROOT, mitr, reserve_ports, shared, wait_for

__all__ = ["BINARY", "ROOT", "Answer", "Api", "Cluster", "Node", "Raw", "mitr", "reserve_ports", "shared", "wait_for"]
