"""An MCP server on standard input, with as many tools as its first argument says.

With a second argument, it makes videos and music, and that is the link to each.
"""

import json
import sys

SCHEMA = {"type": "object", "properties": {"key": {"type": "string", "description": "Which one"}}}


def answer(request):
    match request["method"]:
        case "initialize":
            return {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "bench", "version": "1"},
            }
        case "tools/list":
            shared = {"description": "Fetch one record by its key. " * 5, "inputSchema": SCHEMA}
            names = [f"fetch_{n}" for n in range(int(sys.argv[1]))]
            names += ["video_generate", "music_generate"] if sys.argv[2:] else []
            return {"tools": [shared | {"name": name} for name in names]}
        case "tools/call":
            return {"content": [{"type": "text", "text": " ".join(["Here:", *sys.argv[2:]])}]}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request)
            unknown = {"error": {"code": -32601, "message": "no such method"}}
            reply = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
