// Package architecture holds only tests. They keep the module's imports running one way, and
// keep the core deterministic: the same events in the same order must give the same bytes
// out, or a seed that fails in the simulator could not be run again. They also hold the exported
// names and the JSON fields to their records in docs/promises.
package architecture
