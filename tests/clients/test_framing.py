import pytest

from pytest_mcpconf.clients.framing import StdinParser

ONE, TWO = '{"jsonrpc":"2.0","method":"é","params":{"on":true}}'.encode(), b'{"jsonrpc":"2.0","id":1,"result":{}}'
PRETTY = b'{\n "jsonrpc": "2.0",\n "method": "a"\n}'


@pytest.mark.parametrize(
    ("written", "messages", "kinds"),
    [
        (ONE + b"\n" + TWO + b"\r\n", [ONE, TWO], []),
        (b"[" + ONE + b"," + TWO + b"]\n", [b"[" + ONE + b"," + TWO + b"]"], []),
        (ONE + TWO + b"\n", [ONE, TWO], ["misframed"]),
        (ONE, [ONE], ["misframed"]),
        (PRETTY + b"\n" + TWO + b"\n", [PRETTY, TWO], ["misframed"]),
        (b"\n" + ONE + b"\n", [ONE], ["blank"]),
        (b"[info] hello\n" + ONE + b"\n", [ONE], ["noise"]),
        (b"{\n" + ONE + b"\n", [ONE], ["noise"]),
        (b'{"level": "info"}\n' + ONE + b"\n", [ONE], ["noise"]),
        (b"\xef\xbb\xbf" + ONE + b"\n", [ONE], ["noise"]),
        (ONE + b"\nbye", [ONE], ["noise"]),
    ],
)
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_messages_are_found_and_flaws_noted_however_the_bytes_are_split(written, messages, kinds, size):
    flaws = []
    parser = StdinParser(flaws)
    found = [raw for start in range(0, len(written), size) for raw in parser.feed(written[start : start + size])]
    parser.finish()
    assert (found, [kind for kind, _, _ in flaws]) == (messages, kinds)
