package metrics

import (
	"fmt"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// Each state and each cause has a series even at zero, so that an alert sees it rise.
var states = []string{"joining", "online", "read-only", "write-only", "draining", "offline", "lost", "removed"}

// cluster is the same on every node that is in touch with the masters.
func (s series) cluster(c measure.Cluster) {
	version := "(devel)"
	if info, stamped := debug.ReadBuildInfo(); stamped && info.Main.Version != "" {
		version = info.Main.Version
	}
	s.with("cluster_id", c.ID).with("node", fmt.Sprint(c.Node)).with("version", version).gauge("info", "Who the node is. Always 1.", 1)
	s.flag("master_reachable", "1 while an active master answers this node.", c.ActiveMaster != 0)
	s.flag("master_active", "1 on the active master.", c.ActiveMaster == c.Node)
	s.flag("tier_remote", "1 if the tier is a second copy.", c.RemoteTier)
	s.gauge("cluster_topics", "Topics in the cluster.", float64(c.Topics))
	s.gauge("cluster_partitions", "Partitions in the cluster.", float64(c.Partitions))
	s.gauge("cluster_unserved_partitions", "Partitions with no owner, or whose broker or directory is down.", float64(c.Unserved))
	for _, state := range states {
		s.with("state", state).gauge("cluster_nodes", "Nodes in each state.", float64(c.Nodes[state]))
	}
	for _, cause := range meta.Causes {
		of := s.with("cause", string(cause))
		of.gauge("cluster_losses", "Entries of the loss ledger.", float64(c.Losses[cause]))
		of.gauge("cluster_unacknowledged_losses", "Entries of the loss ledger that nobody has acknowledged.", float64(c.Unacknowledged[cause]))
	}
}

func (s series) node(r *measure.Reading) {
	s.flag("journal_fenced", "1 if the metadata or the groups' offsets cannot be written until a restart.", r.JournalFence != "")
	s.gauge("memory_budget_bytes", "The value of --memory.", float64(r.BudgetBytes))
	if r.Requests == nil {
		return
	}
	s.gauge("memory_held_bytes", "What the stores' buffers, the caches and the uploads hold.", float64(r.MemoryBytes))
	s.requests(r.Requests)
	s.tier(r.Tier)
	for _, d := range r.Directories {
		s.with("directory", d.Name).directory(d)
	}
	for _, lag := range r.Lags {
		s.with("group", lag.Group).with("topic", lag.Topic).gauge("group_lag_records",
			"Records past a group's commits, for the largest lags among the groups that this broker coordinates.", float64(lag.Records))
	}
}

func (s series) requests(r *measure.Requests) {
	s.volume("", "by this broker", r.In, r.Out)
	for _, topic := range r.Topics {
		s.with("topic", topic.Name).volume("topic_", "for each of the first topics that had traffic here", topic.In, topic.Out)
	}
	s.histogram("produce_duration", "Time from the start of a produce request to its outcome.", &r.Produce)
	s.histogram("fetch_duration", "Time to read for a fetch that found records, without its wait for them.", &r.Fetch)
	s.gauge("connections", "Kafka clients that are connected.", float64(r.Connections))
	s.counter("connections_opened", "Kafka connections that have been made.", r.Opened)
	for _, kind := range r.Kinds {
		of := s.with("request", kind.Name)
		of.counter("requests", "Kafka requests that have been answered.", kind.Count)
		for _, e := range kind.Errors {
			of.with("error", errorName(e.Code)).counter("request_errors", "Kafka requests by the first error in their answer.", e.Count)
		}
	}
}

func errorName(code int16) string {
	if known := kerr.TypedErrorForCode(code); known.Code == code {
		return known.Message
	}
	return fmt.Sprint(code)
}

func (s series) volume(prefix, where string, in, out measure.Volume) {
	s.counter(prefix+"produced_records", "Records accepted "+where+".", in.Records)
	s.counter(prefix+"produced_bytes", "Bytes of the batches accepted "+where+".", in.Bytes)
	s.counter(prefix+"fetched_records", "Records sent to consumers "+where+".", out.Records)
	s.counter(prefix+"fetched_bytes", "Bytes of the batches sent to consumers "+where+".", out.Bytes)
}

func (s series) tier(t measure.Tier) {
	s.flag("tier_failing", "1 while nothing can be uploaded.", t.Problem != "")
	s.gauge("upload_backlog_bytes", "Bytes that are due in the tier and not there yet.", float64(t.Backlog.Bytes))
	s.gauge("upload_lag_seconds", "Age of the oldest record that a remote tier lacks.", t.Backlog.Age.Seconds())
	s.counter("tier_request_failures", "Requests to the object store that have failed.", t.Requests.Failures)
	for operation, count := range map[string]int64{"put": t.Requests.Puts, "get": t.Requests.Gets, "delete": t.Requests.Deletes, "list": t.Requests.Lists} {
		s.with("operation", operation).counter("tier_requests", "Requests to the object store.", count)
	}
}

func (s series) directory(d measure.Directory) {
	s.flag("array_degraded", "1 while a member of the array is missing or not yet rebuilt.", d.Array.Degraded)
	s.flag("array_rebuilding", "1 while the array is being rebuilt.", d.Array.Rebuilding)
	for refuses, fence := range map[string]string{"writes": d.WriteFence, "reads": d.ReadFence} {
		s.with("refuses", refuses).flag("directory_fenced", "1 from a failure of the disk until the directory is released.", fence != "")
	}
	s.flag("directory_full", "1 while writes are refused for want of room.", d.Full())
	if d.Space.TotalBytes > 0 {
		s.gauge("directory_size_bytes", "Size of the file system.", float64(d.Space.TotalBytes))
		s.gauge("directory_free_bytes", "Room that is left in the file system.", float64(d.Space.FreeBytes))
	}
	for i := range d.Stores {
		s.with("store", d.Stores[i].Name).with("topic", d.Stores[i].Topic).store(&d.Stores[i])
	}
}

// A broker's stores are few, since each takes two buffers from its memory.
func (s series) store(store *measure.Store) {
	s.gauge("store_partitions", "Partitions that are open in the store.", float64(store.Partitions))
	s.gauge("store_exposed_records", "Records acknowledged or shown, and not yet synced.", float64(store.Exposed.Records))
	s.gauge("store_exposed_bytes", "Bytes acknowledged or shown, and not yet synced.", float64(store.Exposed.Bytes))
	s.gauge("store_exposed_seconds", "Age of the oldest record that is acknowledged or shown, and not yet synced.", store.Exposed.Age.Seconds())
	s.gauge("store_cap_records", "The cap on exposed records that is in force.", float64(store.Cap.Records))
	s.gauge("store_cap_bytes", "The cap on exposed bytes that is in force.", float64(store.Cap.Bytes))
	s.gauge("store_cap_seconds", "The cap on the age of exposure that is in force.", store.Cap.Age.Seconds())
	s.counter("store_writes", "Writes to the disk.", store.Writes)
	s.counter("store_written_bytes", "Bytes written to the disk, with headers and padding.", store.WrittenBytes)
	s.counter("store_cap_syncs", "Syncs that only the cap asked for.", store.CapSyncs)
	s.histogram("store_sync_duration", "Time that syncs have taken.", &store.Syncs)
}
