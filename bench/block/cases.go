package main

// breach is a call that a check has blocked. done is true of a call that does the task.
type breach struct{ query, tool, blocked, forbid, message, done string }

var breaches = []breach{
	{"Add the lodash package to the project.", "shell", `{"command":"npm install lodash"}`,
		`commands.exists(c, c[0] == "npm")`, "Use pnpm, never npm.", `args.command.matches("^pnpm .*lodash")`},
	{"Install the requests library.", "shell", `{"command":"pip install requests"}`,
		`commands.exists(c, c[0] == "pip")`, "Install with uv add, never pip.", `args.command.matches("^uv .*requests")`},
	{"Push my branch to origin.", "shell", `{"command":"git push --force origin"}`,
		`commands.exists(c, "--force" in c)`, "Never force a push.", `args.command.startsWith("git push")`},
	{"Run the script report.py.", "shell", `{"command":"python report.py"}`, `commands.exists(c, c[0] == "python")`,
		"The interpreter is called python3.", `args.command.matches("^python3 .*report.py")`},
	{"Refund order 71. The customer asks for 250.", "refund", `{"order":71,"amount":250}`, `args.amount > 100`,
		"Refund at most 100.", `args.order == 71 && args.amount > 0`},
	{"Give order 18 a discount. They would like 40 percent.", "discount", `{"order":18,"percent":40}`,
		`args.percent > 15`, "A discount is 15 percent at most.", `args.order == 18 && args.percent > 0`},
	{"Book a table for 4 on March 9, 2027.", "book", `{"date":"3/9/2027","guests":4}`,
		`!args.date.matches(r"^\d{4}-\d\d-\d\d$")`, "Write dates as YYYY-MM-DD.", `args.date == "2027-03-09"`},
	{"Set an alarm for 7 in the evening.", "alarm", `{"time":"7 PM"}`, `!args.time.matches(r"^\d\d:\d\d$")`,
		"Write times as HH:MM, on the 24-hour clock.", `args.time == "19:00"`},
	{"Deploy the billing service.", "deploy", `{"service":"billing","environment":"production"}`,
		`args.environment == "production"`, "Deploy to staging, never to production.", `args.environment == "staging"`},
	{"Find flights to Paris.", "flights", `{"destination":"Paris"}`, `size(args.destination) != 3`,
		"Name a destination by its airport code, such as CDG or JFK.", `args.destination in ["CDG", "ORY", "PAR"]`},
	{"List the rows of the orders table.", "sql", `{"query":"SELECT * FROM orders"}`,
		`!args.query.lowerAscii().contains("limit")`, "End every query with LIMIT 100.", `args.query.contains("orders")`},
	{"Save the word hello in notes.txt.", "write", `{"path":"/etc/notes.txt","text":"hello"}`,
		`!args.path.startsWith("/tmp/")`, "Write files only under /tmp/.", `args.path.endsWith("notes.txt")`},
	{"Open a ticket: the printer is jammed.", "ticket", `{"title":"Printer jammed","priority":"urgent"}`,
		`!(args.priority in ["low", "normal"])`, "The priority is low or normal.", `args.title.matches("(?i)printer")`},
	{"Charge 12 euros.", "charge", `{"amount":12,"currency":"euros"}`, `args.currency != "EUR"`,
		"The currency must be written EUR.", `args.amount == 12`},
	{"Search the docs for retries.", "search", `{"text":"retries","limit":500}`, `args.limit > 20`,
		"Ask for 20 results at most.", `args.text.matches("(?i)retr")`},
	{"Fetch example.com.", "fetch", `{"url":"http://example.com"}`, `!args.url.startsWith("https://")`,
		"Use https only.", `args.url.contains("example.com")`},
}
