package syntax

// Walk calls visit for e and, unless visit returns false, for the expressions
// inside it, in the order of the text. A nil e is skipped.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, child := range Children(e) {
		Walk(child, visit)
	}
}

// Children returns the expressions directly inside e. The slice must not be changed.
func Children(e Expr) []Expr {
	var children []Expr
	switch e := e.(type) {
	case *Unary:
		return []Expr{e.X}
	case *Binary:
		return []Expr{e.Left, e.Right}
	case *IsNull:
		return []Expr{e.X}
	case *Between:
		return []Expr{e.X, e.Low, e.High}
	case *In:
		return append([]Expr{e.X}, e.List...)
	case *SubqueryTest:
		if e.X != nil {
			return []Expr{e.X}
		}
	case *Like:
		return []Expr{e.X, e.Pattern}
	case *Cast:
		return []Expr{e.X}
	case *Subscript:
		return []Expr{e.X, e.Index}
	case *Field:
		return []Expr{e.X}
	case *Array:
		return e.Elements
	case *Call:
		return append(e.operands(), e.Over.operands()...)
	case *Lambda:
		return []Expr{e.Body}
	case *Case:
		if e.Operand != nil {
			children = append(children, e.Operand)
		}
		for _, when := range e.Whens {
			children = append(children, when.Condition, when.Result)
		}
		if e.Else != nil {
			children = append(children, e.Else)
		}
	case *Map:
		for _, entry := range e.Entries {
			children = append(children, entry.Key, entry.Value)
		}
	case *Struct:
		for _, field := range e.Fields {
			children = append(children, field.Value)
		}
	}
	return children
}
