package check

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"whet/internal/trace"
)

const (
	// costLimit is in CEL's steps. It allows a walk of a very long history, and ends a runaway within a second.
	costLimit     = 1_000_000
	maxExpression = 10_000
)

// ErrTooCostly is the error of an evaluation that was stopped at the cost limit.
var ErrTooCostly = errors.New("it took more than the limit of a million steps")

var variableNames = []string{"tool", "args", "schema", "commands", "reply", "query", "history", "meta", "now"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("tool", cel.StringType), cel.Variable("args", object), cel.Variable("schema", object),
		cel.Variable("commands", cel.ListType(cel.ListType(cel.StringType))),
		cel.Variable("reply", cel.StringType), cel.Variable("query", cel.StringType),
		cel.Variable("history", cel.ListType(object)),
		cel.Variable("meta", object), cel.Variable("now", cel.TimestampType),
		cel.EnableMacroCallTracking(),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpression),
		ext.Strings(), ext.Lists(ext.ListsMaxRangeSize(10_000)), ext.Sets(), ext.Math(), ext.Bindings(),
		ext.TwoVarComprehensions(), ext.Regex(), sumFunction,
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
})

// Program is a check's expression, ready to run. It is safe for concurrent use.
type Program struct {
	Check
	ast     *cel.Ast
	program cel.Program
	folds   []*fold
	reads   map[string]bool
}

// Compile makes a program of a check's tool and expression. Its errors are trace.ErrInvalid, and show the place.
func Compile(c Check) (*Program, error) {
	if c = c.tidy(); c.Forbid == "" {
		return nil, invalid("the expression is empty; write what is true of a breach, such as args.amount > 100")
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(c.Forbid)
	if issues.Err() != nil {
		return nil, explain(c.Forbid, issues.Errors()[0])
	}
	if t := ast.OutputType(); !t.IsExactType(cel.BoolType) && !t.IsExactType(cel.DynType) {
		return nil, invalidf("the expression gives a value of the type %s; it must be true of a breach, and else false",
			t)
	}
	p := &Program{Check: c, ast: ast, reads: map[string]bool{}}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		p.reads[reference.Name] = true
	}
	for _, name := range []string{"args", "commands", "tool"} {
		if c.Tool == "" && p.reads[name] {
			return nil, invalidf("the expression reads %s, which a reply does not have; name a tool, "+
				"or * for all", name)
		}
	}
	if p.reads["history"] { // where it cannot be split, it runs whole
		if rest, folds, err := splitFolds(env, c.Forbid); err == nil && len(folds) > 0 {
			ast, p.folds = rest, folds
		}
	}
	if p.program, err = plan(env, ast); err != nil {
		return nil, invalidf("the expression cannot run: %v", err)
	}
	return p, nil
}

func plan(env *cel.Env, checked *cel.Ast) (cel.Program, error) {
	return env.Program(checked, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize),
		cel.CustomDecoratorV2(mixNumbers))
}

func costly(err error) error {
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
		return ErrTooCostly
	}
	return err
}

// Breached reports whether in is a breach. What the check does not cover is none, and nor is an error.
func (p *Program) Breached(in *Input) (bool, error) {
	if !p.Covers(in.Tool) {
		return false, nil
	}
	var given interpreter.Activation = (*variables)(in)
	if len(p.folds) > 0 {
		given = withFolds{(*variables)(in), p.folds}
	}
	value, _, err := p.program.Eval(given)
	if err != nil {
		return false, costly(err)
	}
	breached, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gave a %s, not true or false", value.Type().TypeName())
	}
	return bool(breached), nil
}

// Applied is a check in a version.
type Applied struct {
	Entry trace.Entry
	Check
	// Program is nil for a question.
	Program *Program
}

// InVersion compiles a version's checks. One that does not compile is left out, and named in the error.
func InVersion(v trace.Version) (checks []Applied, err error) {
	for _, e := range v.Entries {
		if e.Kind != trace.ChangeCheck || !strings.Contains(e.Text, ":") { // a removal, or forgotten
			continue
		}
		c, failed := Parse(e.Text)
		applied := Applied{Entry: e, Check: c}
		if failed == nil && c.Ask == "" {
			applied.Program, failed = Compile(c)
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("check %s: %w", e.ID, failed))
			continue
		}
		checks = append(checks, applied)
	}
	return checks, err
}
