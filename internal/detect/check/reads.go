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
	others := []string{"schema", "reply", "query", "history", "meta", "now"}
	return p.Tool != "" && !slices.ContainsFunc(others, p.Reads)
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

// Tools lists the names that the expression compares a tool's with, as in h.tool == "refund".
func (p *Program) Tools() (names []string) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(p.ast.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		call := node.AsCall()
		var compared []ast.Expr
		switch op, args := call.FunctionName(), call.Args(); {
		case op == operators.In && isToolName(args[0]):
			compared = args[1].AsList().Elements()
		case (op == operators.Equals || op == operators.NotEquals) && slices.ContainsFunc(args, isToolName):
			compared = args
		}
		for _, e := range compared {
			if name, ok := e.AsLiteral().(types.String); ok && !slices.Contains(names, string(name)) {
				names = append(names, string(name))
			}
		}
	}
	return names
}

func isToolName(e ast.Expr) bool {
	of, name := field(e)
	return e.AsIdent() == "tool" || name == "tool" && !slices.Contains([]string{"", "args", "meta"}, of.AsIdent())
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
