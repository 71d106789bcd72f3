package main

// figure is one number of a result.
type figure struct {
	name  figureName
	value float64
}

// figureName is how tables name a figure.
type figureName string

const (
	throughput          figureName = "MiB/s"
	requestRate         figureName = "Produce requests/s"
	backlogRate         figureName = "Backlog read, MiB/s"
	endToEndP99         figureName = "End to end p99, ms"
	brokerSeconds       figureName = "Broker CPU, s"
	clientSeconds       figureName = "Client CPU, s"
	brokerCPU           figureName = "Broker CPU, s/GiB"
	brokerCPUPerRequest figureName = "Broker CPU, µs/request"
	brokerRSS           figureName = "Broker peak RSS, MiB"
	clientCPU           figureName = "Client CPU, s/GiB"
	clientCPUPerRequest figureName = "Client CPU, µs/request"
	loopPercent         figureName = "The loop, % of the broker's CPU"
	readyAfterKill      figureName = "Ready after a kill, s"
	idleCPU             figureName = "Idle, % of a core"
)

// figures leaves out what the run did not measure.
func (r *result) figures() []figure {
	figures := []figure{
		{"Records/s", r.RecordsPerSecond},
		{throughput, r.MiBPerSecond},
		{"MiB/s, producers alone", r.ProducedMiBPerSecond},
		{requestRate, r.RequestsPerSecond},
	}
	if r.BacklogMiBPerSecond > 0 {
		figures = append(figures, figure{backlogRate, r.BacklogMiBPerSecond})
	}
	figures = append(figures, r.EndToEnd.figures("End to end")...)
	figures = append(figures, r.Acknowledgement.figures("Acknowledgement")...)
	if b := r.Broker; b != nil {
		figures = append(figures, figure{brokerSeconds, b.CPUSeconds}, figure{brokerCPU, b.CPUSecondsPerGiB},
			figure{brokerCPUPerRequest, b.CPUMicrosecondsPerRequest}, figure{brokerRSS, b.PeakRSSMiB})
	}
	figures = append(figures, figure{clientSeconds, r.Client.CPUSeconds}, figure{clientCPU, r.Client.CPUSecondsPerGiB},
		figure{clientCPUPerRequest, r.Client.CPUMicrosecondsPerRequest})
	if r.LoopPercent > 0 {
		figures = append(figures, figure{loopPercent, r.LoopPercent})
	}
	if r.ReadyAfterKillSeconds > 0 {
		figures = append(figures, figure{readyAfterKill, r.ReadyAfterKillSeconds})
	}
	if r.IdleCPUPercent != nil {
		figures = append(figures, figure{idleCPU, *r.IdleCPUPercent})
	}
	return figures
}

func (p *percentiles) figures(name figureName) []figure {
	if p == nil {
		return nil
	}
	return []figure{{name + " p50, ms", p.P50}, {name + " p99, ms", p.P99}, {name + " p99.9, ms", p.P999}, {name + " max, ms", p.Max}}
}
