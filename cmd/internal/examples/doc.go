// Package examples holds only tests. They build the modules under docs/examples as a user
// would, outside this repository, where nothing internal can be imported.
package examples
