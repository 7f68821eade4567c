package main

// A group is rows that differ in one thing. Its benchmarks are in folder.
type group struct {
	name, folder string
	rows         []row
}

type row struct{ name, benchmark string }

const legend = `Unless a group says otherwise, a row is one case export at a time, from start to end: called through
the library, looked up in a map, decided by CEL, carried out by a Go function and recorded in memory. Clients and
upstreams run in the same process, on loopback, and their time and allocations are included. Large arguments are lists
of small objects.`

const (
	here   = "./bench/table"
	mcp    = "./e2e/mcp"
	stores = "./journal"
)

var groups = []group{
	{"In process", here, []row{
		{"parsing, validating and deciding with CEL", "ValidateAndDecide"},
		{"the whole call", "Export/plain"},
	}},
	{"Front", here, []row{
		{"library", "Export/plain"},
		{"MCP on stdio, through in-process pipes", "Export/front=modern-stdio"},
		{"MCP 2026-07-28 over HTTP", "Export/front=modern-http"},
		{"MCP 2025-11-25 over HTTP, in a session", "Export/front=older-http"},
		{"HTTP API", "Export/front=api"},
	}},
	{"Executor", here, []row{
		{"Go function", "Export/plain"},
		{"MCP over HTTP", "Export/executor=mcp"},
		{"MCP in a child process, which relays over a socket", "Export/executor=child"},
		{"HTTP", "Export/executor=http"},
		{"SQL on SQLite", "Export/executor=sql"},
	}},
	{"Engine", here, []row{
		{"CEL", "Export/plain"},
		{"Cedar", "Export/engine=cedar"},
		{"Rego", "Export/engine=rego"},
		{"OPA's protocol, to a service that always allows", "Export/engine=opa"},
		{"AuthZEN, to a service that always allows", "Export/engine=authzen"},
	}},
	{"Store", here, []row{
		{"SQLite", "Export/store=sqlite"},
		{"PostgreSQL", "Export/store=postgres"},
	}},
	{"A read on SQLite, with", here, []row{
		{"nothing more", "Feature/none/library"},
		{"1 requirement", "Feature/require=1/library"},
		{"100 requirements", "Feature/require=100/library"},
		{"a chain of 2 roles", "Feature/chain=1/library"},
		{"a chain of 4 roles", "Feature/chain=3/library"},
		{"a mask, on 1 row", "Feature/mask=1/library"},
		{"a mark, and a rule on marks", "Feature/marks=0/library"},
		{"the same, after 5,000 marks", "Feature/marks=5000/library"},
	}},
	{"A result of 20,000 rows, 1 MB", here, []row{
		{"as it is", "Feature/rows=20000/library"},
		{"as it is, over MCP", "Feature/rows=20000/modern-http"},
		{"masked", "Feature/mask=20000/library"},
		{"masked, over MCP", "Feature/mask=20000/modern-http"},
		{"masked, over the HTTP API", "Feature/mask=20000/api"},
	}},
	{"A rechecked write on SQLite, with", here, []row{
		{"nothing more", "Feature/write/library"},
		{"`once`", "Feature/once=0/library"},
		{"`once`, after 10,000 keys", "Feature/once=10000/library"},
		{"a budget", "Feature/budget=0/library"},
		{"a budget, after 10,000 charges", "Feature/budget=10000/library"},
	}},
	{"A request for approval", here, []row{
		{"the first", "RequestApproval/waiting=0"},
		{"after 10,000 that still wait", "RequestApproval/waiting=10000"},
	}},
	{"Arguments", here, []row{
		{"100 B", "Export/plain"},
		{"100 KB", "Export/args=100KB"},
		{"1 MB", "Export/args=1MB"},
	}},
	{"Arguments, from MCP to MCP, on SQLite", here, []row{
		{"100 B", "Export/whole"},
		{"100 KB", "Export/whole,args=100KB"},
		{"1 MB", "Export/whole,args=1MB"},
	}},
	{"Arguments of other shapes", here, []row{
		{"1 MB of text", "Shape/string/1MB"},
		{"1 MB of numbers", "Shape/numbers/1MB"},
		{"1 MB of distinct keys", "Shape/keys/1MB"},
		{"1 MB of trees, 60 levels deep", "Shape/trees/1MB"},
		{"1 MB of rows, with spaces and escapes", "Shape/spaced/1MB"},
		{"the same, in a write", "Shape/spaced/1MB,write"},
		{"10 MB of distinct keys", "Shape/keys/10MB"},
	}},
	{"A grant and its report, on SQLite", here, []row{
		{"100 B of arguments", "Grant/100B"},
		{"1 MB of text", "Grant/1MB"},
	}},
	result("A result of 100 KB, from MCP to MCP", "100KB/parsing"),
	result("A result of 1 MB", "1MB/parsing"),
	result("A result of 10 MB", "10MB/parsing"),
	result("A result of 10 MB, which the client does not parse", "10MB/discarding"),
	{"Tools, each called in turn", here, []row{
		{"1", "Export/plain"},
		{"1,000", "Export/tools=1000"},
	}},
	{"Listing tools over HTTP", mcp, []row{
		{"1, MCP 2026-07-28", "List/modern-http/1"},
		{"1,000, MCP 2026-07-28", "List/modern-http/1000"},
		{"1,000, MCP 2025-11-25", "List/older-http/1000"},
	}},
	{"Callers with signed tokens, on the HTTP API", here, []row{
		{"1", "Export/callers=1"},
		{"10,000", "Export/callers=10000"},
	}},
	{"Open MCP sessions, each of another caller", here, []row{
		{"1", "Sessions/1"},
		{"10,000", "Sessions/10000"},
		{"30,000", "Sessions/30000"},
	}},
	{"The journal alone, 32 calls at a time", stores, []row{
		{"SQLite, empty", "Call/sqlite/writers=32"},
		{"SQLite, after a million calls", "Million/sqlite/call,writers=32"},
		{"SQLite, with 5 ms added to each flush", "Call/sqlite/writers=32,flush=5ms"},
		{"PostgreSQL, empty", "Call/postgres/writers=32"},
	}},
	{"The journal alone, 1 call at a time", stores, []row{
		{"SQLite", "Call/sqlite/writers=1"},
		{"SQLite, with 5 ms added to each flush", "Call/sqlite/writers=1,flush=5ms"},
	}},
}

func result(name, benchmark string) group {
	return group{name, mcp, []row{
		{"directly", "Result/" + benchmark + "/direct"},
		{"through the gate", "Result/" + benchmark + "/gate"},
	}}
}
