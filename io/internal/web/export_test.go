package web

// Patterns lists the routes, as in "GET /v1/topics/{topic}".
func Patterns() (patterns []string) {
	for _, r := range table {
		patterns = append(patterns, r.method+" "+r.path)
	}
	return patterns
}
