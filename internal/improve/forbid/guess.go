package forbid

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/detect/check"
	"whet/internal/trace"
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w{0,60}$`)
	// word is a value that names a category. One with digits is more likely an id or a date.
	word = regexp.MustCompile(`^[A-Za-z][A-Za-z_ -]{0,29}$`)
	// prefixed is an id that says its kind, such as gift_card_123.
	prefixed = regexp.MustCompile(`^([A-Za-z][A-Za-z_-]{2,29})\d+$`)
	runs     = regexp.MustCompile(`\d+|[A-Za-z]+|.`)
	program  = regexp.MustCompile(`^[a-z][\w.+-]{0,29}$`)
)

// How much a reader has to take on trust, the least first.
const (
	costPlain = iota
	costForm
	costHistory
	costLimit
)

// lookBack bounds the earlier calls that a guess is made from.
const lookBack = 30

func isObject(arguments string) bool {
	return trace.ValidJSON(arguments) && gjson.Parse(arguments).IsObject()
}

// guesser collects what bad calls to one tool have, and good ones may lack.
type guesser struct {
	tool    string
	basis   Basis
	good    map[string][]gjson.Result // each argument's values
	goodN   int
	usually []string // the tools that nearly every good call follows
	made    map[string]*guess
}

// contrast returns the guesses that fit several bad calls.
func contrast(tool string, basis Basis, bad, good []*call) []*guess {
	if len(bad) < minSupport || len(good) < minSupport {
		return nil
	}
	g := guesser{tool: tool, basis: basis, good: map[string][]gjson.Result{}, goodN: len(good),
		made: map[string]*guess{}}
	follows := map[string]int{}
	for _, c := range good {
		for key, value := range gjson.Parse(c.Arguments).ForEach {
			g.good[key.Str] = append(g.good[key.Str], value)
		}
		before := map[string]bool{tool: true}
		for _, e := range c.earlier[max(0, len(c.earlier)-lookBack):] {
			if !before[e.Name] {
				before[e.Name] = true
				follows[e.Name]++
			}
		}
	}
	for name, n := range follows {
		if 10*n >= 9*len(good) {
			g.usually = append(g.usually, name)
		}
	}
	for _, c := range bad[:min(len(bad), 200)] {
		g.fromCommands(c)
		if isObject(c.Arguments) {
			g.fromArguments(c)
			g.fromHistory(c)
		}
	}
	guesses := slices.DeleteFunc(slices.Collect(maps.Values(g.made)),
		func(g *guess) bool { return g.support < minSupport })
	slices.SortFunc(guesses, func(a, b *guess) int {
		return cmp.Or(b.support-a.support,
			cmp.Compare(a.Forbid, b.Forbid))
	})
	return guesses[:min(len(guesses), maxGuesses)]
}

func (g *guesser) add(cost int, forbid, message string, args ...any) {
	if g.made[forbid] == nil {
		g.made[forbid] = &guess{basis: g.basis, cost: cost,
			Check: check.Check{Tool: g.tool, Forbid: forbid, Message: fmt.Sprintf(message, args...)}}
	}
	g.made[forbid].support++
}

func (g *guesser) fromCommands(c *call) {
	commands, _ := check.Commands(c.Name, c.Arguments) // one that cannot be parsed suggests nothing
	for _, words := range commands {
		// A test that fails is doing its job, so only a program that is missing or refused counts.
		if program.MatchString(words[0]) && (g.basis == FromOutcomes || unavailable.MatchString(c.Result)) {
			g.add(costPlain, runsCommand(words[:1]), "Do not run %s here.", words[0])
		}
	}
}

var unavailable = regexp.MustCompile(
	`(?i)command not found|: not found|not recognized as|permission denied|not allowed`)

// runsCommand is true of a call that runs a command which starts with some words.
func runsCommand(words []string) string {
	tests := []string{"c[0] == " + strconv.Quote(words[0])}
	for _, w := range words[1:] {
		tests = append(tests, strconv.Quote(w)+" in c")
	}
	return "commands.exists(c, " + strings.Join(tests, " && ") + ")"
}

func (g *guesser) fromArguments(c *call) {
	args := gjson.Parse(c.Arguments)
	for name, values := range g.good {
		if identifier.MatchString(name) && len(values) == g.goodN && !args.Get(name).Exists() {
			g.add(costPlain, "!has(args."+name+")", "Give %s the argument %s.", g.tool, name)
		}
	}
	for key, value := range args.ForEach {
		name := key.Str
		if !identifier.MatchString(name) {
			continue
		}
		good, has := g.good[name], "has(args."+name+") && "
		if len(good) == 0 {
			g.add(costPlain, "has(args."+name+")", "Do not give %s the argument %s.", g.tool, name)
			continue
		}
		if test, said := category(value); test != "" {
			g.add(costPlain, has+"args."+name+test, "Do not call %s with %s %s.", g.tool, name, said)
		}
		if form := commonForm(good); value.Type == gjson.String && form != "" && form != formOf(value.Str) {
			g.add(costForm, fmt.Sprintf(`%s!string(args.%s).matches(r"^%s$")`, has, name, form),
				"In %s, write %s in the form %s.", g.tool, name, formWords.Replace(form))
		}
		if most, ok := largest(good); ok && value.Type == gjson.Number && value.Num > most {
			g.add(costLimit, fmt.Sprintf("%sargs.%s > %v", has, name, most), "In %s, keep %s at %v or less.", g.tool,
				name, most)
		} else if ok && value.IsArray() && float64(len(value.Array())) > most {
			g.add(costLimit, fmt.Sprintf("%ssize(args.%s) > %v", has, name, most), "Give %s at most %v of %s.", g.tool,
				most, name)
		}
		if value.IsArray() {
			g.fromItems(name, value.Array())
		}
	}
}

// fromItems looks for a kind of thing that comes twice in a list.
func (g *guesser) fromItems(list string, items []gjson.Result) {
	seen := map[string]int{}
	for _, item := range items {
		for key, value := range item.ForEach {
			test, said := category(value)
			if test == "" || !identifier.MatchString(key.Str) {
				continue
			}
			if seen[key.Str+test]++; seen[key.Str+test] == 2 {
				g.add(costForm, fmt.Sprintf("has(args.%s) && size(args.%[1]s.filter(x, has(x.%s) && x.%[2]s%s)) > 1",
					list, key.Str, test),
					"In %s, only one of %s may have %s %s.", g.tool, list, key.Str, said)
			}
		}
	}
}

// category returns the end of an expression that is true of values like this one, and the same in words.
func category(value gjson.Result) (test, said string) {
	if m := prefixed.FindStringSubmatch(value.Str); m != nil {
		return ".startsWith(" + strconv.Quote(m[1]) + ")", "starting with " + strconv.Quote(m[1])
	}
	if value.IsBool() || word.MatchString(value.Str) && value.Str != strings.ToUpper(value.Str) {
		return " == " + literal(value), literal(value)
	}
	return "", ""
}

func (g *guesser) fromHistory(c *call) {
	for _, name := range g.usually {
		if !slices.ContainsFunc(c.earlier, func(e *call) bool { return e.Name == name }) {
			g.add(costHistory, fmt.Sprintf("!history.exists(h, h.tool == %q)", name), "Call %s before %s.", name,
				g.tool)
		}
	}
	// What an earlier look-up of the same thing said about it.
	made := map[string]bool{}
	for _, e := range c.earlier[max(0, len(c.earlier)-lookBack):] {
		for key, id := range gjson.Parse(e.Arguments).ForEach {
			name := key.Str
			if e.Name == g.tool || id.Str == "" || !identifier.MatchString(name) ||
				gjson.Get(c.Arguments, name).Str != id.Str || !isObject(e.Result) {
				continue
			}
			for field, value := range gjson.Parse(e.Result).ForEach {
				test, said := category(value)
				forbid := fmt.Sprintf("history.exists(h, h.tool == %q && h.args.?%s == args.?%[2]s && "+
					"h.result.?%s == optional.of(%s))",
					e.Name, name, field.Str, said)
				if strings.HasPrefix(test, " ==") && identifier.MatchString(field.Str) && !made[forbid] {
					made[forbid] = true
					g.add(costHistory, forbid, "Do not call %s where %s showed %s %s.", g.tool, e.Name, field.Str, said)
				}
			}
		}
	}
}

// largest returns the greatest of some numbers, or of some lists' lengths.
func largest(values []gjson.Result) (most float64, ok bool) {
	for _, v := range values {
		if v.Type != gjson.Number && !v.IsArray() {
			return 0, false
		}
		if most = max(most, v.Num); v.IsArray() {
			most = max(most, float64(len(v.Array())))
		}
	}
	return most, true
}

// commonForm returns the regular expression of some texts, if they all have one, with digits and punctuation in it.
// An address has whatever form its owner chose.
func commonForm(values []gjson.Result) string {
	form := formOf(values[0].Str)
	if !strings.Contains(form, `\d`) || !strings.ContainsAny(values[0].Str, "#-_/:.") ||
		strings.ContainsAny(form, `"@ `) {
		return ""
	}
	if slices.ContainsFunc(values, func(v gjson.Result) bool { return formOf(v.Str) != form }) {
		return ""
	}
	return form
}

func formOf(text string) string {
	if len(text) > 40 {
		return ""
	}
	return runs.ReplaceAllStringFunc(text, func(run string) string {
		switch c := run[0] | 0x20; {
		case '0' <= run[0] && run[0] <= '9':
			return `\d+`
		case 'a' <= c && c <= 'z':
			return `[A-Za-z]+`
		}
		return regexp.QuoteMeta(run)
	})
}

var formWords = strings.NewReplacer(`\d+`, "<digits>", `[A-Za-z]+`, "<letters>", `\`, "")
