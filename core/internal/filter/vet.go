package filter

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/sluice/sluice/core/internal/pattern"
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

// vet finds the first thing in a filter that is not let in. It does not use ast.Walk, which cannot
// stop: the parser puts one node in two places for a < b < c and a ?: b, so nesting doubles a walk.
func vet(root ast.Node) error { return new(vetting).walk(root) }

type vetting struct{ operations, instructions int }

func (v *vetting) walk(node ast.Node) error {
	if node == nil || isConstant(node) {
		return nil
	}
	children, err := v.open(node)
	for i := 0; i < len(children) && err == nil; i++ {
		err = v.walk(children[i])
	}
	if v.operations++; v.operations > operationsMax && err == nil {
		return faultIn(node, "the filter has more than %d operations: put alternatives in a set, with in", operationsMax)
	}
	return err
}

// open checks the node itself, and gives those of its children that are yet to be checked.
func (v *vetting) open(node ast.Node) ([]ast.Node, error) {
	switch node := node.(type) {
	case *ast.UnaryNode:
		return []ast.Node{node.Node}, nil
	case *ast.ChainNode:
		return []ast.Node{node.Node}, nil
	case *ast.ConditionalNode:
		return []ast.Node{node.Cond, node.Exp1, node.Exp2}, nil
	case *ast.SliceNode:
		return []ast.Node{node.Node, node.From, node.To}, nil
	case *ast.IdentifierNode:
		return nil, vetVariable(node)
	case *ast.MemberNode:
		if _, named := headerName(node); named {
			return nil, nil
		}
		if variable, is := node.Node.(*ast.IdentifierNode); is && variable.Value != "headers" && variable.Value != "key" {
			return nil, vetVariable(variable)
		}
		return nil, faultIn(node, "only a header can be looked up, and only by a constant name")
	case *ast.ArrayNode:
		if at := slices.IndexFunc(node.Nodes, func(item ast.Node) bool { return !isConstant(item) }); at >= 0 {
			return nil, faultIn(node.Nodes[at], "a set holds only constants, and text goes in quotes")
		}
		return nil, nil
	case *ast.BuiltinNode:
		return node.Arguments, vetFunction(node)
	case *ast.CallNode:
		if variable, is := node.Callee.(*ast.IdentifierNode); is {
			return nil, unknownFunction(variable, variable.Value)
		}
		if err := v.walk(methodOwner(node.Callee)); err != nil {
			return nil, err
		}
		return nil, faultIn(node.Callee, "a filter has no methods: write lower(key), not key.lower()")
	case *ast.BinaryNode:
		if _, asks := presenceName(node); asks {
			return nil, nil
		}
		return []ast.Node{node.Left, node.Right}, v.vetOperator(node)
	}
	return nil, faultIn(node, "a filter cannot have loops, variables, maps or bytes")
}

func methodOwner(callee ast.Node) ast.Node {
	if member, is := callee.(*ast.MemberNode); is {
		return member.Node
	}
	return nil
}

func vetVariable(node *ast.IdentifierNode) error {
	switch node.Value {
	case "key":
		return nil
	case "headers":
		return faultIn(node, `name a header, as in headers.stream, headers["x-id"] or "stream" in headers`)
	}
	return faultIn(node, "%.80q is not known: a filter sees key and headers, and text goes in quotes", node.Value)
}

func unknownFunction(node ast.Node, name string) error {
	return faultIn(node, "a filter cannot use %.80s, only %s", name, strings.Join(functions, ", "))
}

func vetFunction(node *ast.BuiltinNode) error {
	switch {
	case slices.Contains(changing, node.Name):
		return faultIn(node, "%s is not deterministic: a record must match, or not, for good", node.Name)
	case !slices.Contains(functions, node.Name):
		return unknownFunction(node, node.Name)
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
	return nil
}

func (v *vetting) vetPattern(node ast.Node) error {
	text, constant := node.(*ast.StringNode)
	if !constant {
		return faultIn(node, "a regular expression must be a constant")
	}
	if v.instructions += pattern.ParsingCost(text.Value); v.instructions <= instructionsMax {
		parsed, err := syntax.Parse(text.Value, syntax.Perl)
		if err != nil {
			return faultIn(node, "%s", err)
		}
		v.instructions += pattern.Size(parsed, instructionsMax)
	}
	if v.instructions > instructionsMax {
		return faultIn(node, "the regular expressions are too large")
	}
	return nil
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
