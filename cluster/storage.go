package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
)

var directoryQuestion = newQuestion("directories", callMax/2, func(n *Node, _ *env.Task, _ struct{}) ([]admin.Directory, error) {
	return admin.DirectoriesOf(n.config.Node, n.Status()), nil
})

var orderQuestion = newQuestion("directory order", errandMax, func(n *Node, t *env.Task, order admin.DirectoryOrder) ([]admin.Directory, error) {
	err := t.Do(func(done func(error)) {
		if order.Action == admin.Release {
			n.Release(order.Name, done)
		} else {
			n.Drain(order.Name, order.Action == admin.Undrain, done)
		}
	})
	return admin.DirectoriesOf(n.config.Node, n.Status()), err
})

var tierQuestion = newQuestion("tier", callMax, func(n *Node, t *env.Task, _ struct{}) (core.TierStatus, error) {
	return env.Await(t, n.TierStatus)
})

var verifyQuestion = newQuestion("verify", errandMax, func(n *Node, t *env.Task, _ struct{}) (core.Verification, error) {
	return env.Await(t, n.VerifyTier)
})

// Directories describes those of a broker, or with zero of this node.
func (n *Node) Directories(node core.NodeID, done func([]admin.Directory, error)) {
	errand(n, directoryQuestion, node, struct{}{}, done)
}

// OrderDirectory changes one of a broker's, or with zero of this node's, and then describes them all.
func (n *Node) OrderDirectory(node core.NodeID, order admin.DirectoryOrder, done func([]admin.Directory, error)) {
	errand(n, orderQuestion, node, order, done)
}

// AllDirectories describes those of every broker, and names the brokers that did not answer.
func (n *Node) AllDirectories(done func(directories []admin.Directory, silent []core.NodeID)) {
	n.env.Tasks.Go(func(t *env.Task) {
		directories, silent := []admin.Directory{}, []core.NodeID{}
		for _, answer := range directoryQuestion.askBrokers(t, n, struct{}{}) {
			if directories = append(directories, answer.out...); answer.err != nil {
				silent = append(silent, answer.node)
			}
		}
		done(directories, silent)
	})
}

// VerifyTierOf is VerifyTier on a broker, or with zero on this node.
func (n *Node) VerifyTierOf(node core.NodeID, done func(core.Verification, error)) {
	errand(n, verifyQuestion, node, struct{}{}, done)
}

// TierStatusOf is TierStatus on a broker, or with zero on all of them, added up. Its Problem then
// also names those that did not answer.
func (n *Node) TierStatusOf(node core.NodeID, done func(core.TierStatus, error)) {
	if node != 0 || n.config.isAlone() {
		errand(n, tierQuestion, node, struct{}{}, done)
		return
	}
	n.env.Tasks.Go(func(t *env.Task) {
		total := core.TierStatus{Remote: n.agent.State().Catalog.Remote, Topics: []core.TopicTier{}}
		var problems []string
		for _, answer := range tierQuestion.askBrokers(t, n, struct{}{}) {
			if answer.err != nil {
				problems = append(problems, fmt.Sprintf("broker %d is left out: %v", answer.node, answer.err))
			} else if addTier(&total, answer.out); answer.out.Problem != "" {
				problems = append(problems, fmt.Sprintf("broker %d: %s", answer.node, answer.out.Problem))
			}
		}
		total.Problem = strings.Join(problems, "; ")
		done(total, nil)
	})
}

// addTier takes what is in the bucket from the first broker, since each sees all of that.
func addTier(total *core.TierStatus, part core.TierStatus) {
	total.Name, total.MovingBytes = cmp.Or(total.Name, part.Name), total.MovingBytes+part.MovingBytes
	addRequests(&total.Requests, part.Requests)
	for _, topic := range part.Topics {
		at, found := slices.BinarySearchFunc(total.Topics, topic.Topic, func(t core.TopicTier, name string) int { return strings.Compare(t.Topic, name) })
		if !found {
			total.Topics = slices.Insert(total.Topics, at, topic)
			continue
		}
		sum := &total.Topics[at]
		sum.LocalBytes, sum.UploadBacklogBytes = sum.LocalBytes+topic.LocalBytes, sum.UploadBacklogBytes+topic.UploadBacklogBytes
		sum.UploadLagSeconds = max(sum.UploadLagSeconds, topic.UploadLagSeconds)
		addRequests(&sum.Requests, topic.Requests)
	}
}

func addRequests(r *core.Requests, more core.Requests) {
	*r = core.Requests{Puts: r.Puts + more.Puts, Gets: r.Gets + more.Gets, Deletes: r.Deletes + more.Deletes, Lists: r.Lists + more.Lists, Failures: r.Failures + more.Failures}
}
