package filter

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

const (
	// operationsMax does not count the constants, so a set may be as long as the text allows.
	operationsMax = 256
	// instructionsMax bounds a filter's regular expressions, whose cost is that times the text's length.
	instructionsMax = 1000
)

var (
	functions = []string{"abs", "ceil", "float", "floor", "hasPrefix", "hasSuffix", "indexOf", "int", "lastIndexOf", "len",
		"lower", "max", "min", "round", "trim", "trimPrefix", "trimSuffix", "upper"}
	changing  = []string{"now", "date", "timezone", "keys", "values", "toPairs"}
	operators = []string{"&&", "and", "||", "or", "==", "!=", "<", "<=", ">", ">=", "in", "contains", "startsWith", "endsWith",
		"matches", "??", "+", "-", "*", "/", "%"}
)

// vetting finds the first thing in a filter that is not let in. It sees a node after its children.
type vetting struct {
	operations, instructions int
	// loose lists the mentions of headers that have yet to turn out to name one.
	loose []ast.Node
	err   error
}

func (v *vetting) Visit(node *ast.Node) {
	if v.err == nil {
		v.err = v.vet(*node)
	}
}

func (v *vetting) finish() error {
	if v.err == nil && len(v.loose) > 0 {
		v.err = faultIn(v.loose[0], `name a header, as in headers.stream, headers["x-id"] or "stream" in headers`)
	}
	return v.err
}

func (v *vetting) vet(node ast.Node) error {
	if isConstant(node) {
		return nil
	}
	if v.operations++; v.operations > operationsMax {
		return faultIn(node, "the filter has more than %d operations: put alternatives in a set, with in", operationsMax)
	}
	switch node := node.(type) {
	case *ast.UnaryNode, *ast.ConditionalNode, *ast.SliceNode, *ast.ChainNode:
	case *ast.IdentifierNode:
		if node.Value != "key" && node.Value != "headers" {
			return faultIn(node, "%.80q is not known: a filter sees key and headers, and text goes in quotes", node.Value)
		}
		if node.Value == "headers" {
			v.loose = append(v.loose, node)
		}
	case *ast.MemberNode:
		if _, named := headerName(node); !named {
			return faultIn(node, "only a header can be looked up, and only by a constant name")
		}
		v.settle(node.Node)
	case *ast.ArrayNode:
		if at := slices.IndexFunc(node.Nodes, func(item ast.Node) bool { return !isConstant(item) }); at >= 0 {
			return faultIn(node.Nodes[at], "a set holds only constants")
		}
	case *ast.BuiltinNode:
		return vetFunction(node)
	case *ast.BinaryNode:
		return v.vetOperator(node)
	default:
		return faultIn(node, "a filter cannot have loops, variables, maps, bytes or calls of its own")
	}
	return nil
}

func (v *vetting) settle(mention ast.Node) {
	v.loose = slices.DeleteFunc(v.loose, func(other ast.Node) bool { return other == mention })
}

func vetFunction(node *ast.BuiltinNode) error {
	switch {
	case slices.Contains(changing, node.Name):
		return faultIn(node, "%s is not deterministic: a record must match, or not, for good", node.Name)
	case !slices.Contains(functions, node.Name):
		return faultIn(node, "a filter cannot use %s, only %s", node.Name, strings.Join(functions, ", "))
	case node.Name == "trim" && len(node.Arguments) > 1 && !isConstant(node.Arguments[1]):
		return faultIn(node.Arguments[1], "what is trimmed must be a constant")
	}
	return nil
}

func (v *vetting) vetOperator(node *ast.BinaryNode) error {
	switch {
	case !slices.Contains(operators, node.Operator):
		return faultIn(node, "a filter cannot use %s", node.Operator)
	case node.Operator == "matches":
		return v.vetPattern(node.Right)
	}
	if _, asks := presenceName(node); asks {
		v.settle(node.Right)
	}
	return nil
}

func (v *vetting) vetPattern(node ast.Node) error {
	text, constant := node.(*ast.StringNode)
	if !constant {
		return faultIn(node, "a regular expression must be a constant")
	}
	pattern, err := syntax.Parse(text.Value, syntax.Perl)
	if err != nil {
		return faultIn(node, "%s", err)
	}
	if v.instructions += sizeOf(pattern); v.instructions > instructionsMax {
		return faultIn(node, "the regular expressions are too large")
	}
	return nil
}

// sizeOf is about how many instructions the pattern compiles to, without the cost of compiling it.
func sizeOf(pattern *syntax.Regexp) int {
	size := 1
	if pattern.Op == syntax.OpLiteral {
		size = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += sizeOf(part)
	}
	return min(size*max(1, pattern.Min, pattern.Max), instructionsMax+1)
}

func isConstant(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.StringNode:
		return true
	case *ast.UnaryNode:
		switch node.Node.(type) {
		case *ast.IntegerNode, *ast.FloatNode:
			return true
		}
	}
	return false
}

func isVariable(node ast.Node, name string) bool {
	identifier, is := node.(*ast.IdentifierNode)
	return is && identifier.Value == name
}

// headerName takes headers.name and headers["name"].
func headerName(node ast.Node) (string, bool) {
	if chain, is := node.(*ast.ChainNode); is {
		node = chain.Node
	}
	if member, is := node.(*ast.MemberNode); is && isVariable(member.Node, "headers") {
		if name, constant := member.Property.(*ast.StringNode); constant {
			return name.Value, true
		}
	}
	return "", false
}

// presenceName takes "name" in headers.
func presenceName(node *ast.BinaryNode) (string, bool) {
	if name, constant := node.Left.(*ast.StringNode); constant && node.Operator == "in" && isVariable(node.Right, "headers") {
		return name.Value, true
	}
	return "", false
}
