package check

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Reads reports whether the expression names a variable, so that a caller can spare itself the others.
func (p *Program) Reads(variable string) bool { return p.reads[variable] }

// ReadsOnlyTheCall reports whether it needs nothing but a tool call's name and arguments.
func (p *Program) ReadsOnlyTheCall() bool {
	return p.Tool != "" && !slices.ContainsFunc([]string{"reply", "query", "history", "meta", "now"}, p.Reads)
}

// Arguments lists the arguments that the expression names.
func (p *Program) Arguments() (names []string) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(p.ast.NativeRep()), ast.AllMatcher()) {
		if of, name := field(node); of != nil && of.AsIdent() == "args" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// field takes x.name, x.?name and x["name"] apart. For anything else, of is nil.
func field(e ast.Expr) (of ast.Expr, name string) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName()
	}
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		if name, ok := call.Args()[1].AsLiteral().(types.String); ok {
			return call.Args()[0], string(name)
		}
	}
	return nil, ""
}
