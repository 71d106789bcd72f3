package filter

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/sluice/sluice/core/internal/batch"
)

// translator keeps the logic of a checked filter, and its common tests, out of expr's machine.
// That is what gives them a third truth value, summaries, and a path with no allocation.
type translator struct {
	source file.Source
	config *conf.Config
}

func (x translator) condition(node ast.Node) (condition, error) {
	if !isBoolean(node) {
		return nil, faultIn(node, "this is not a condition: compare it with something")
	}
	switch node := node.(type) {
	case *ast.UnaryNode:
		inner, err := x.condition(node.Node)
		return not{inner}, err
	case *ast.ConditionalNode:
		asked, askedErr := x.condition(node.Cond)
		then, thenErr := x.condition(node.Exp1)
		otherwise, err := x.condition(node.Exp2)
		return choice{asked, then, otherwise}, cmp.Or(askedErr, thenErr, err)
	case *ast.BinaryNode:
		if slices.Contains([]string{"&&", "and", "||", "or"}, node.Operator) {
			return x.junction(node)
		}
		if direct := directTest(node); direct != nil {
			return direct, nil
		}
	}
	return x.program(node)
}

func (x translator) junction(node *ast.BinaryNode) (condition, error) {
	left, err := x.condition(node.Left)
	if err != nil {
		return nil, err
	}
	right, err := x.condition(node.Right)
	if node.Operator == "&&" || node.Operator == "and" {
		return both{left, right}, err
	}
	return either{left, right}, err
}

// directTest gives nil unless the node compares a header or the key with constants.
func directTest(node *ast.BinaryNode) condition {
	if name, asks := presenceName(node); asks {
		return present{operand{header: name}}
	}
	left, right := node.Left, node.Right
	if isConstant(left) && (node.Operator == "==" || node.Operator == "!=") {
		left, right = right, left
	}
	subject, known := operandOf(left)
	if !known {
		return nil
	}
	switch node.Operator {
	case "==":
		return equality(subject, right)
	case "!=":
		if equal := equality(subject, right); equal != nil {
			return not{equal}
		}
	case "in":
		if set, is := right.(*ast.ArrayNode); is {
			return membership(subject, set.Nodes)
		}
	}
	if text, is := right.(*ast.StringNode); is && relations[node.Operator] != nil {
		return related{subject, relations[node.Operator], []byte(text.Value)}
	}
	return nil
}

func operandOf(node ast.Node) (operand, bool) {
	if name, is := headerName(node); is {
		return operand{header: name}, true
	}
	return operand{key: true}, isVariable(node, "key")
}

func equality(subject operand, other ast.Node) condition {
	if _, is := other.(*ast.NilNode); is {
		return not{present{subject}}
	}
	return membership(subject, []ast.Node{other})
}

func membership(subject operand, items []ast.Node) condition {
	test := &among{operand: subject}
	for _, item := range items {
		text, is := item.(*ast.StringNode)
		if !is {
			return nil
		}
		test.values, test.probes = append(test.values, text.Value), append(test.probes, batch.ProbeFor(subject.header, text.Value))
	}
	slices.Sort(test.values)
	return test
}

func (x translator) program(node ast.Node) (condition, error) {
	uses := &operands{optional: map[ast.Node]bool{}, standsFor: map[ast.Node][]operand{}}
	if ast.Walk(&node, uses); uses.err != nil {
		return nil, uses.err
	}
	compiled, err := compiler.Compile(&parser.Tree{Node: node, Source: x.source}, x.config)
	if err != nil {
		return nil, faultIn(node, "this cannot be compiled")
	}
	test := &program{compiled: compiled}
	for _, mention := range uses.mentions {
		test.inputs = append(test.inputs, input{mention.operand, uses.optional[mention.node], uses.standsFor[mention.node]})
	}
	return test, nil
}

// operands lists what a program reads of a record.
type operands struct {
	mentions []mention
	// optional has the mentions that may be lacking, because the filter says what then.
	optional  map[ast.Node]bool
	standsFor map[ast.Node][]operand
	err       error
}

type mention struct {
	operand
	node ast.Node
}

func (o *operands) Visit(at *ast.Node) {
	if chain, is := (*at).(*ast.ChainNode); is {
		o.mentions = slices.DeleteFunc(o.mentions, func(inner mention) bool { return inner.node == chain.Node })
	}
	if subject, is := operandOf(*at); is {
		o.mentions = append(o.mentions, mention{subject, *at})
	}
	node, is := (*at).(*ast.BinaryNode)
	if !is {
		return
	}
	if name, asks := presenceName(node); asks {
		o.mentions, o.optional[node] = append(o.mentions, mention{operand{header: name}, node}), true
	}
	_, leftNil := node.Left.(*ast.NilNode)
	_, rightNil := node.Right.(*ast.NilNode)
	switch {
	case node.Operator == "??":
		o.excuse(node.Left)
		o.standsFor[node.Right] = alternatives(node.Left)
	case rightNil:
		o.excuse(node.Left)
	case leftNil:
		o.excuse(node.Right)
	case node.Operator == "+" && node.Type().Kind() != reflect.Int && node.Type().Kind() != reflect.Float64 && o.err == nil:
		o.err = faultIn(node, "a filter adds only numbers: test the parts of a text one by one")
	}
}

// alternatives lists the operands of a ?? b ?? c.
func alternatives(node ast.Node) []operand {
	if subject, is := operandOf(node); is {
		return []operand{subject}
	}
	if pair, is := node.(*ast.BinaryNode); is && pair.Operator == "??" {
		return append(alternatives(pair.Left), alternatives(pair.Right)...)
	}
	return nil
}

func (o *operands) excuse(node ast.Node) {
	if pair, is := node.(*ast.BinaryNode); is && pair.Operator == "??" {
		o.excuse(pair.Right)
	}
	o.optional[node] = true
}
