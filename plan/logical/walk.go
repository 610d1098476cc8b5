package logical

// Walk visits every node of a tree. On the way down, enter gets what a node's consumer handed it and
// returns what to hand each input. On the way up, leave also gets the results of the inputs.
func Walk[Down, Up any](n *Node, handed Down, enter func(*Node, Down) []Down, leave func(*Node, Down, []Up) Up) Up {
	down := enter(n, handed)
	results := make([]Up, len(n.Inputs))
	for i, input := range n.Inputs {
		results[i] = Walk(input, down[i], enter, leave)
	}
	return leave(n, handed, results)
}

// Derive computes a value for each node from those of its inputs, and returns the root's.
func Derive[T any](root *Node, f func(n *Node, inputs []T) T) T {
	type nothing struct{}
	enter := func(n *Node, _ nothing) []nothing { return make([]nothing, len(n.Inputs)) }
	return Walk(root, nothing{}, enter, func(n *Node, _ nothing, inputs []T) T { return f(n, inputs) })
}

// Transform replaces each node by what f returns for it, inputs first.
func Transform(root *Node, f func(*Node) *Node) *Node {
	return Derive(root, func(n *Node, inputs []*Node) *Node {
		n.Inputs = inputs
		return f(n)
	})
}

// Each visits every node, inputs first.
func Each(n *Node, visit func(*Node)) {
	for _, input := range n.Inputs {
		Each(input, visit)
	}
	visit(n)
}
