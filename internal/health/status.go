// Package health judges a cluster: what is wrong, what that puts at risk, and which command comes next.
// It is a pure function of the metadata and of what the nodes report.
package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// Severity is "critical" while clients are refused, "warning" for what needs a person, "notice" for
// what is merely worth knowing, and "ok".
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Notice   Severity = "notice"
	OK       Severity = "ok"
)

func (s Severity) rank() int { return slices.Index([]Severity{Critical, Warning, Notice, OK}, s) }

// Status is the verdict on a cluster.
type Status struct {
	// Health is the worst severity among the findings, or "ok" if they are only notices.
	Health  Severity `json:"health"`
	Cluster string   `json:"cluster"`
	// Node is the one that was asked. ActiveMaster is zero while none answers it.
	Node           meta.NodeID `json:"node"`
	ActiveMaster   meta.NodeID `json:"active_master"`
	Brokers        int         `json:"brokers"`
	BrokersServing int         `json:"brokers_serving"`
	Topics         int         `json:"topics"`
	Partitions     int         `json:"partitions"`
	// Unserved counts the partitions whose broker or directory is gone or fenced.
	Unserved             int `json:"unserved_partitions"`
	UnacknowledgedLosses int `json:"unacknowledged_losses"`
	// RemoteTier is false for the default tier, which is no second copy.
	RemoteTier bool   `json:"remote_tier"`
	AtRisk     AtRisk `json:"at_risk"`
	// Findings has the worst first.
	Findings []Finding `json:"findings"`
}

// AtRisk adds up the brokers that have answered.
type AtRisk struct {
	// ExposedRecords is what a power cut would cost now.
	ExposedRecords int64 `json:"exposed_records"`
	ExposedBytes   int64 `json:"exposed_bytes"`
	// UploadBacklogBytes is what the loss of the disks would cost. It is zero without a remote tier, when that is everything.
	UploadBacklogBytes int64   `json:"upload_backlog_bytes"`
	UploadLagSeconds   float64 `json:"upload_lag_seconds"`
}

// findingCode names a kind of finding for programs. Each is kept for good.
type findingCode string

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	Severity Severity `json:"severity"`
	// Code is stable. The sentences are for people.
	Code string `json:"code"`
	// Node is zero for the whole cluster.
	Node    meta.NodeID `json:"node"`
	Problem string      `json:"problem"`
	Risk    string      `json:"risk"`
	Next    []Step      `json:"next"`
}

// Step is something to do.
type Step struct {
	Why string `json:"why"`
	// Command is empty if it is not done with one.
	Command string `json:"command"`
}

// Evidence is all that a verdict rests on.
type Evidence struct {
	State              *meta.State
	Node, ActiveMaster meta.NodeID
	// Reports has an entry for each node that was asked, which is nil if it did not answer.
	Reports map[meta.NodeID]*measure.Condition
}

// judge gathers a Status.
type judge struct {
	Evidence
	status Status
}

// Judge gives the verdict.
func Judge(e Evidence) Status {
	state := e.State
	j := judge{e, Status{Health: OK, Cluster: state.Cluster.String(), Node: e.Node, ActiveMaster: e.ActiveMaster, Topics: len(state.Topics),
		RemoteTier: state.Catalog.Remote, Findings: []Finding{}}}
	j.status.Partitions, j.status.Unserved = Partitions(state)
	j.masters()
	j.homeless()
	for _, node := range state.Brokers {
		j.node(node)
	}
	j.ledger()
	j.secondCopy()

	findings := j.status.Findings
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	if len(findings) > 0 && findings[0].Severity != Notice {
		j.status.Health = findings[0].Severity
	}
	return j.status
}

// Partitions counts all, and those whose broker or directory is gone or fenced by the master.
func Partitions(state *meta.State) (all, unserved int) {
	for _, topic := range state.Topics {
		all += len(topic.Partitions)
		for _, p := range topic.Partitions {
			if store := state.Store(p.Store); store == nil || state.IsDown(store) || !state.Broker(p.Node).Serves(meta.BrokerRole) {
				unserved++
			}
		}
	}
	return all, unserved
}

func (j *judge) find(severity Severity, code findingCode, node meta.NodeID, problem, risk string, next ...Step) {
	j.status.Findings = append(j.status.Findings, Finding{severity, string(code), node, problem, risk, append([]Step{}, next...)})
}

func step(why, command string, arguments ...any) Step {
	return Step{why, fmt.Sprintf(command, arguments...)}
}

func count[N int | int64](number N, noun string) string {
	switch {
	case number == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "y"):
		return fmt.Sprintf("%d %sies", number, strings.TrimSuffix(noun, "y"))
	}
	return fmt.Sprintf("%d %ss", number, noun)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word quotes text for a shell, since commands get pasted.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
