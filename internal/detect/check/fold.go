package check

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/parser"
)

// A fold is a part of an expression that searches the history and reads nothing else, such as
// history.exists(h, h.tool == "login"). Its value for a longer history follows from that for a shorter one,
// so it is kept with the history, and a conversation of any length is searched once.
type fold struct {
	macro   string
	program cel.Program
}

// folded is a fold's value for the first calls of a history.
type folded struct {
	calls int
	value ref.Val
}

const foldPrefix = "_fold"

// splitFolds returns an expression with a variable in the place of each fold.
func splitFolds(env *cel.Env, expression string) (_ *cel.Ast, folds []*fold, err error) {
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, nil, issues.Err()
	}
	tree := parsed.NativeRep()
	var variables []cel.EnvOption
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		call, ok := tree.SourceInfo().GetMacroCall(node.ID())
		if !ok || node.AsComprehension().IterRange().AsIdent() != "history" || node.AsComprehension().HasIterVar2() ||
			!slices.Contains([]string{"exists", "all", "filter", "map"}, call.AsCall().FunctionName()) ||
			!readsOnlyHistory(node) {
			continue
		}
		source, err := parser.Unparse(node, tree.SourceInfo())
		if err != nil {
			continue
		}
		checked, issues := env.Compile(source)
		if issues.Err() != nil {
			continue
		}
		f := &fold{macro: call.AsCall().FunctionName()}
		if f.program, err = plan(env, checked); err != nil {
			return nil, nil, err
		}
		name := foldPrefix + strconv.Itoa(len(folds))
		node.SetKindCase(ast.NewExprFactory().NewIdent(node.ID(), name))
		folds, variables = append(folds, f), append(variables, cel.Variable(name, checked.OutputType()))
	}
	if len(folds) == 0 {
		return nil, nil, nil
	}
	if env, err = env.Extend(variables...); err != nil {
		return nil, nil, err
	}
	checked, issues := env.Check(parsed)
	return checked, folds, issues.Err()
}

// readsOnlyHistory reports whether a loop over the history has no names in it but its own, and stands in no other loop.
func readsOnlyHistory(loop ast.NavigableExpr) bool {
	for parent, ok := loop.Parent(); ok; parent, ok = parent.Parent() {
		if parent.Kind() == ast.ComprehensionKind && parent.AsComprehension().IterRange().ID() != loop.ID() {
			return false
		}
	}
	outer := 0
	for _, name := range ast.MatchDescendants(loop, ast.KindMatcher(ast.IdentKind)) {
		if slices.Contains(variableNames, name.AsIdent()) || strings.HasPrefix(name.AsIdent(), foldPrefix) {
			outer++
		}
	}
	return outer == 1
}

func (f *fold) over(h *History) ref.Val {
	values := h.entries()
	known := h.folds[f]
	if known.calls < h.settled {
		known = folded{h.settled, f.extend(known.value, values[known.calls:h.settled])}
		if h.folds == nil {
			h.folds = map[*fold]folded{}
		}
		h.folds[f] = known
	}
	// The rest may yet get results, and is searched each time. Clipping keeps it out of the kept list.
	value := known.value
	if list, ok := value.(foldedList); ok {
		list.items = slices.Clip(list.items)
		value = list
	}
	if list, ok := f.extend(value, values[known.calls:]).(foldedList); ok {
		return list.Lister
	}
	return f.extend(value, values[known.calls:])
}

type foldedList struct {
	traits.Lister
	items []ref.Val
}

// extend returns the value for some calls that follow those which gave known, which may be nil.
func (f *fold) extend(known ref.Val, calls []ref.Val) ref.Val {
	decisive := types.Bool(f.macro == "exists")
	if known != nil && (len(calls) == 0 || known == decisive) {
		return known
	}
	more, _, err := f.program.Eval(&variables{history: types.NewRefValList(adapter{}, calls)})
	if err != nil {
		more = types.NewErr("%w", costly(err))
	}
	found, isList := more.(traits.Lister)
	switch {
	case more == decisive:
		return more
	case known != nil && types.IsError(known):
		return known
	case !isList:
		return more
	}
	list, _ := known.(foldedList)
	for it := found.Iterator(); it.HasNext() == types.True; {
		list.items = append(list.items, it.Next())
	}
	list.Lister = types.NewRefValList(adapter{}, list.items)
	return list
}

// withFolds adds their values to an input's variables.
type withFolds struct {
	*variables
	folds []*fold
}

func (w withFolds) ResolveName(name string) (any, bool) {
	if number, ok := strings.CutPrefix(name, foldPrefix); ok {
		i, _ := strconv.Atoi(number) // splitFolds wrote it
		return w.folds[i].over(w.past()), true
	}
	return w.variables.ResolveName(name)
}
