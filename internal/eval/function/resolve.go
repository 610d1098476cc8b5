package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Argument is what is known of an argument when a statement is compiled.
type Argument struct {
	// Type is that of the value, or of a lambda's body.
	Type *types.Type
	// Constant holds the value in row 0, if it is known.
	Constant *vector.Vector
	// Lambda holds the types of a lambda's parameters. It is nil for a value.
	Lambda []*types.Type
}

func argumentsOf(expressions []*pb.Expr) ([]Argument, error) {
	args := make([]Argument, len(expressions))
	for i, e := range expressions {
		arg := &args[i]
		switch arg.Type = types.FromProto(e.GetType()); e.GetOp() {
		case pb.Expr_OP_LITERAL:
			arg.Constant = vector.New(arg.Type)
			if err := sqlvalue.FromProto(e.Literal, arg.Constant, arg.Constant.Grow(1)); err != nil {
				return nil, err
			}
		case pb.Expr_OP_LAMBDA:
			for _, param := range e.Arguments[:len(e.Arguments)-1] {
				arg.Lambda = append(arg.Lambda, types.FromProto(param.Type))
			}
		}
	}
	return args, nil
}

// Site is one call of a function in a statement.
type Site struct {
	Function *Function
	Overload *Overload
	// Args have the types that the overload takes. Constant is set only if it has that type
	// already, which is always so by the time that the call runs.
	Args     []Argument
	Result   *types.Type
	Settings *pb.ExprSettings
	// Exact is that of an AggregateCall.
	Exact bool
}

// Text returns a STRING or BYTES argument, if it is a constant other than NULL.
func (s *Site) Text(arg int) ([]byte, bool) {
	if !s.known(arg) {
		return nil, false
	}
	return s.Args[arg].Constant.Texts[0], true
}

// Int returns an argument that is laid out as Ints, if it is a constant other than NULL.
func (s *Site) Int(arg int) (int64, bool) {
	if !s.known(arg) {
		return 0, false
	}
	return s.Args[arg].Constant.Ints[0], true
}

func (s *Site) known(arg int) bool {
	return arg < len(s.Args) && s.Args[arg].Constant != nil && !s.Args[arg].Constant.IsNull(0)
}

// Kernel prepares a scalar or table function for this site.
func (s *Site) Kernel() (Kernel, error) { return s.Overload.kernel(s) }

// Accumulator prepares an aggregate function for this site.
func (s *Site) Accumulator() (Accumulator, error) { return s.Overload.accumulator(s) }

// Resolve picks the overload for the arguments: exact types before widened ones, then
// a fixed number of parameters before a repeated one, then concrete types before variables.
func (f *Function) Resolve(expressions []*pb.Expr) (*Site, error) {
	args, err := argumentsOf(expressions)
	if err != nil {
		return nil, err
	}
	if f.Definition != nil { // The binder has converted the arguments to the declared types.
		return &Site{Function: f, Overload: &f.Overloads[0], Args: args, Result: CallType(f.Definition)}, nil
	}
	var best []*match
	for i := range f.Overloads {
		m := f.Overloads[i].match(args)
		switch {
		case m == nil:
		case len(best) == 0 || m.compare(best[0]) < 0:
			best = []*match{m}
		case m.compare(best[0]) == 0:
			best = append(best, m)
		}
	}
	switch len(best) {
	case 0:
		return nil, fmt.Errorf("function %s does not accept (%s); it takes %s", f.Name, describe(args), f.choices())
	case 1:
		return best[0].site(f, args)
	default:
		return nil, fmt.Errorf("the call %s(%s) is ambiguous, as it fits both %s and %s; add a CAST",
			f.Name, describe(args), best[0].overload.parameters(), best[1].overload.parameters())
	}
}

// LambdaParameters returns the types of the parameters of a lambda that follows the given arguments.
func (f *Function) LambdaParameters(expressions []*pb.Expr, arity int) ([]*types.Type, error) {
	earlier, err := argumentsOf(expressions)
	if err != nil {
		return nil, err
	}
	for _, o := range f.Overloads {
		if len(o.Params) <= len(earlier) {
			continue
		}
		lambda := o.Params[len(earlier)].Type
		o.Params = o.Params[:len(earlier)]
		if m := o.match(earlier); m != nil && lambda.form == formLambda && len(lambda.children) == arity+1 {
			return m.resolveAll(lambda.children[:arity]), nil
		}
	}
	return nil, fmt.Errorf("function %s does not accept a lambda of %d parameters after (%s); it takes %s",
		f.Name, arity, describe(earlier), f.choices())
}

func (f *Function) choices() string {
	var choices []string
	for _, o := range f.Overloads {
		choices = append(choices, o.parameters())
	}
	return strings.Join(choices, " or ")
}

func (o Overload) parameters() string {
	return strings.TrimSpace(strings.TrimSuffix(o.signature, o.Result.text))
}

func describe(args []Argument) string {
	names := make([]string, len(args))
	for i, arg := range args {
		if names[i] = arg.Type.String(); arg.Lambda != nil {
			names[i] = "lambda giving " + names[i]
		}
	}
	return strings.Join(names, ", ")
}

// match is an overload that fits a call.
type match struct {
	overload *Overload
	params   []Param // one for each argument
	bound    map[string]binding
	// Each is 1 if true. The lower ones win.
	widened, repeated, generic int
}

// binding is the type of a variable. One that only constants gave may still widen.
type binding struct {
	t        *types.Type
	constant bool
}

func (m *match) compare(other *match) int {
	return cmp.Or(m.widened-other.widened, m.repeated-other.repeated, m.generic-other.generic)
}

func (o *Overload) match(args []Argument) *match {
	m := &match{overload: o, params: o.Params, bound: map[string]binding{}}
	if at := slices.IndexFunc(o.Params, func(p Param) bool { return p.Repeated }); at >= 0 {
		repeats := slices.Repeat(o.Params[at:at+1], max(len(args)-len(o.Params)+1, 0))
		m.params, m.repeated = slices.Concat(o.Params[:at], repeats, o.Params[at+1:]), 1
	}
	if len(m.params) < len(args) || len(m.params) > len(args) && !m.params[len(args)].Optional {
		return nil
	}
	for i, arg := range args {
		if !m.bindArgument(m.params[i].Type, arg) {
			return nil
		}
	}
	for i, arg := range args {
		// A lambda's body was typed with its parameters as they were, so they cannot widen.
		if arg.Lambda != nil && !slices.EqualFunc(arg.Lambda, m.resolveAll(m.params[i].Type.children[:len(arg.Lambda)]), (*types.Type).Equal) {
			return nil
		}
	}
	return m
}

func (m *match) bindArgument(p *Pattern, arg Argument) bool {
	if p.form == formLambda || arg.Lambda != nil {
		return p.form == formLambda && len(p.children) == len(arg.Lambda)+1 &&
			m.bind(p.children[len(arg.Lambda)], arg.Type, false)
	}
	// Only a whole argument widens: an ARRAY<INT> is no ARRAY<DOUBLE>.
	t := arg.Type
	if want := plainTypes[p.name]; want != nil && t != want && t != types.Null && Widens(t, want) {
		t, m.widened = want, 1
	} else if p.name == decimalVariable && (t == types.Int || t == types.BigInt) {
		t, m.widened = AsDecimal(t), 1
	}
	return m.bind(p, t, arg.Constant != nil)
}

func (m *match) bind(p *Pattern, t *types.Type, constant bool) bool {
	if p.form == formAny || p.form == formVariable && p.name != decimalVariable {
		m.generic = 1
	}
	switch {
	case t == types.Null || p.form == formAny:
		return true
	case p.form == formPlain:
		return t == plainTypes[p.name]
	case p.form == formNested:
		return t.Kind == p.kind && slices.EqualFunc(p.children, t.Children(), func(p *Pattern, t *types.Type) bool { return m.bind(p, t, false) })
	case p.name == decimalVariable && t.Kind != types.KindDecimal:
		return false
	}
	old, seen := m.bound[p.name]
	switch {
	case !seen:
		m.bound[p.name] = binding{t, constant}
	case t.Equal(old.t):
		m.bound[p.name] = binding{t, constant && old.constant}
	case t.IsNumber() && old.t.IsNumber():
		// Decimals widen to one another, and a constant widens to the kind of its neighbours.
		wider := WiderNumber(t, old.t)
		m.bound[p.name] = binding{wider, constant && old.constant}
		return (wider.Kind == t.Kind || constant) && (wider.Kind == old.t.Kind || old.constant)
	default:
		return false
	}
	return true
}

// resolve returns the type that a pattern stands for. A variable that nothing bound is the type of NULL.
func (m *match) resolve(p *Pattern) *types.Type {
	children := m.resolveAll(p.children)
	switch {
	case p.form == formPlain:
		return plainTypes[p.name]
	case p.form == formLambda:
		return children[len(children)-1]
	case p.kind == types.KindArray:
		return types.Array(children[0])
	case p.kind == types.KindMap:
		return types.Map(children[0], children[1])
	case p.kind == types.KindStruct:
		fields := make([]types.Field, len(children))
		for i, child := range children {
			fields[i] = types.Field{Name: p.members[i], Type: child}
		}
		return types.Struct(fields...)
	case p.name == decimalVariable:
		return cmp.Or(m.bound[p.name].t, types.Decimal(1, 0))
	default:
		return cmp.Or(m.bound[p.name].t, types.Null)
	}
}

func (m *match) resolveAll(patterns []*Pattern) []*types.Type {
	ts := make([]*types.Type, len(patterns))
	for i, p := range patterns {
		ts[i] = m.resolve(p)
	}
	return ts
}

func (p *Pattern) hasAny() bool {
	return p.form == formAny || slices.ContainsFunc(p.children, (*Pattern).hasAny)
}

func (m *match) site(f *Function, args []Argument) (site *Site, err error) {
	site = &Site{Function: f, Overload: m.overload, Args: slices.Clone(args), Result: m.resolve(m.overload.Result)}
	for i, arg := range args {
		param := m.params[i]
		if param.Constant && arg.Constant == nil {
			return nil, fmt.Errorf("the %s argument of %s must be a constant", param.Name, f.Name)
		}
		if want := m.resolve(param.Type); !want.Equal(arg.Type) && (!param.Type.hasAny() || arg.Type == types.Null) {
			site.Args[i].Type, site.Args[i].Constant = want, nil
		}
	}
	if m.overload.resultType != nil {
		if site.Result, err = m.overload.resultType(site); err != nil {
			return nil, fmt.Errorf("function %s: %w", f.Name, err)
		}
	}
	return site, nil
}
