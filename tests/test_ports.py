"""The ports that the tests share out among themselves."""

import socket

import pytest
from harness import reserve_ports


def test_a_block_is_not_given_out_while_it_is_claimed_or_one_of_its_ports_is_in_use():
    def assert_refused(first):
        with pytest.raises(AssertionError, match="no block"), reserve_ports([first]):
            pass

    with reserve_ports() as first:
        assert_refused(first)
        left_over = socket.create_server(("127.0.0.1", first + 1))
    with left_over:
        assert_refused(first)
