package expr

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var symbols = map[pb.Expr_Op]string{
	pb.Expr_OP_ADD: "+", pb.Expr_OP_SUBTRACT: "-", pb.Expr_OP_MULTIPLY: "*", pb.Expr_OP_DIVIDE: "/", pb.Expr_OP_MODULO: "%",
	pb.Expr_OP_EQUAL: "=", pb.Expr_OP_NOT_EQUAL: "<>", pb.Expr_OP_LESS: "<", pb.Expr_OP_LESS_EQUAL: "<=",
	pb.Expr_OP_GREATER: ">", pb.Expr_OP_GREATER_EQUAL: ">=", pb.Expr_OP_DISTINCT: "IS DISTINCT FROM",
	pb.Expr_OP_AND: "AND", pb.Expr_OP_OR: "OR", pb.Expr_OP_NOT: "NOT", pb.Expr_OP_LIKE: "LIKE", pb.Expr_OP_ILIKE: "ILIKE",
}

// String spells an expression for people to read. A column with no name is shown by its number.
func String(e *pb.Expr, columnNames []string) string {
	args := make([]string, len(e.GetArguments()))
	for i, arg := range e.GetArguments() {
		args[i] = String(arg, columnNames)
		// Operands that are operations themselves get parentheses, so no precedence is assumed.
		if isOperation(arg) && (isOperation(e) || e.Op == pb.Expr_OP_FIELD || e.Op == pb.Expr_OP_SUBSCRIPT && i == 0) {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch e.GetOp() {
	case pb.Expr_OP_COLUMN:
		if int(e.Index) < len(columnNames) {
			return columnNames[e.Index]
		}
		return fmt.Sprintf("$%d", e.Index)
	case pb.Expr_OP_LITERAL:
		return valueString(e.Literal)
	case pb.Expr_OP_PARAMETER:
		return e.Name
	case pb.Expr_OP_CALL:
		return e.Name + "(" + list(args) + ")"
	case pb.Expr_OP_CAST, pb.Expr_OP_COERCE:
		return fmt.Sprintf("CAST(%s AS %s)", args[0], TypeOf(e))
	case pb.Expr_OP_WINDOW_END:
		return "the end of the window from " + args[0]
	case pb.Expr_OP_KEY:
		return args[0]
	case pb.Expr_OP_NEGATE:
		return "-" + args[0]
	case pb.Expr_OP_NOT:
		return "NOT " + args[0]
	case pb.Expr_OP_IS_NULL:
		return args[0] + " IS NULL"
	case pb.Expr_OP_IN:
		return args[0] + " IN (" + list(args[1:]) + ")"
	case pb.Expr_OP_CASE:
		return caseString("CASE", args)
	case pb.Expr_OP_SIMPLE_CASE:
		return caseString("CASE "+args[0], args[1:])
	case pb.Expr_OP_TRY_CAST:
		return fmt.Sprintf("TRY_CAST(%s AS %s)", args[0], TypeOf(e))
	case pb.Expr_OP_SUBSCRIPT:
		return args[0] + "[" + args[1] + "]"
	case pb.Expr_OP_FIELD:
		return args[0] + "->" + TypeOf(e.Arguments[0]).Fields[e.Index].Name
	case pb.Expr_OP_ARRAY, pb.Expr_OP_MAP, pb.Expr_OP_STRUCT:
		return constructorString(TypeOf(e), args)
	case pb.Expr_OP_LAMBDA:
		return "(" + list(args[:len(args)-1]) + ") => " + args[len(args)-1]
	}
	text := strings.Join(args, " "+symbols[e.GetOp()]+" ")
	if e.GetName() != "" {
		text += " ESCAPE " + quote(e.Name)
	}
	return text
}

func isOperation(e *pb.Expr) bool {
	return e.Op >= pb.Expr_OP_NEGATE && e.Op <= pb.Expr_OP_LIKE || e.Op == pb.Expr_OP_ILIKE
}

func list(items []string) string { return strings.Join(items, ", ") }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func caseString(opening string, args []string) string {
	parts := []string{opening}
	for ; len(args) >= 2; args = args[2:] {
		parts = append(parts, "WHEN", args[0], "THEN", args[1])
	}
	if len(args) == 1 {
		parts = append(parts, "ELSE", args[0])
	}
	return strings.Join(append(parts, "END"), " ")
}

func constructorString(t *types.Type, args []string) string {
	if t.Kind == types.KindArray {
		return "ARRAY[" + list(args) + "]"
	}
	var pairs []string
	for i, field := range t.Fields {
		pairs = append(pairs, field.Name+" := "+args[i])
	}
	for ; t.Kind == types.KindMap && len(args) > 0; args = args[2:] {
		pairs = append(pairs, args[0]+" := "+args[1])
	}
	return t.Kind.String() + "(" + list(pairs) + ")"
}

func valueString(value *pb.Value) string {
	var args []string
	switch x := value.GetKind().(type) {
	case *pb.Value_Boolean:
		return strings.ToUpper(fmt.Sprint(x.Boolean))
	case *pb.Value_Integer:
		return fmt.Sprint(x.Integer)
	case *pb.Value_Double:
		return string(sqlvalue.AppendDouble(nil, x.Double))
	case *pb.Value_Decimal:
		return x.Decimal
	case *pb.Value_Bytes:
		return quote(base64.StdEncoding.EncodeToString(x.Bytes))
	case *pb.Value_String_, *pb.Value_Date, *pb.Value_Time, *pb.Value_Timestamp:
		return quote(value.GetString_() + value.GetDate() + value.GetTime() + value.GetTimestamp())
	case *pb.Value_Array:
		for _, element := range x.Array.GetValues() {
			args = append(args, valueString(element))
		}
		return constructorString(types.Array(nil), args)
	case *pb.Value_Map:
		for _, entry := range x.Map.GetEntries() {
			args = append(args, valueString(entry.Key), valueString(entry.Value))
		}
		return constructorString(types.Map(nil, nil), args)
	case *pb.Value_Struct:
		t := types.Struct()
		for _, member := range x.Struct.GetMembers() {
			t.Fields, args = append(t.Fields, types.Field{Name: member.Name}), append(args, valueString(member.Value))
		}
		return constructorString(t, args)
	default:
		return "NULL"
	}
}
