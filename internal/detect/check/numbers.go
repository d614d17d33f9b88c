package check

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// mixNumbers lets arithmetic mix whole numbers and fractions, which CEL alone refuses.
// JSON has one kind of number, and a model writes 100 or 100.0 as it likes.
func mixNumbers(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	switch op := call.Function(); op {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
		return interpreter.NewCall(call.ID(), op, call.OverloadID(), call.Args(),
			func(sides ...ref.Val) ref.Val { return calculate(op, sides[0], sides[1]) }), nil
	}
	return step, nil
}

func calculate(op string, a, b ref.Val) ref.Val {
	x, aWhole := a.(types.Int)
	y, bWhole := b.(types.Int)
	switch {
	case aWhole && bWhole && op == operators.Divide && y != 0 && x%y != 0:
		a, b = types.Double(x), types.Double(y)
	case aWhole && b.Type() == types.DoubleType:
		a = types.Double(x)
	case bWhole && a.Type() == types.DoubleType:
		b = types.Double(y)
	}
	if v, ok := a.(traits.Adder); ok && op == operators.Add {
		return v.Add(b)
	}
	if v, ok := a.(traits.Subtractor); ok && op == operators.Subtract {
		return v.Subtract(b)
	}
	if v, ok := a.(traits.Multiplier); ok && op == operators.Multiply {
		return v.Multiply(b)
	}
	if v, ok := a.(traits.Divider); ok && op == operators.Divide {
		return v.Divide(b)
	}
	return types.MaybeNoSuchOverloadErr(a)
}

var sumFunction = cel.Function("sum", cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.DynType)},
	cel.DynType,
	cel.UnaryBinding(func(list ref.Val) ref.Val {
		var sum ref.Val = types.IntZero
		for it := list.(traits.Lister).Iterator(); it.HasNext() == types.True; {
			sum = calculate(operators.Add, sum, it.Next())
		}
		return sum
	})))
