package network

import "math/bits"

// A sizeClass names a length of buffer. There are four to each doubling, so that at most a
// fifth of a buffer goes unused.
type sizeClass int

const (
	unpooled sizeClass = -1

	smallestClassBits = 6
	classStepBits     = 2
	classCount        = (31-smallestClassBits)<<classStepBits + 1
)

// classFor gives the smallest class that holds size bytes, and the length of its buffers.
func classFor(size int) (sizeClass, int) {
	if size <= 1<<smallestClassBits {
		return 0, 1 << smallestClassBits
	}
	doubling := bits.Len(uint(size-1)) - 1
	shift := doubling - classStepBits
	steps := (size-1)>>shift + 1
	return sizeClass((doubling-smallestClassBits-1)<<classStepBits + steps), steps << shift
}

// pool keeps released frames. The last one in is the first out, as it is the likeliest to be in
// the processor's cache.
type pool struct {
	idle  [classCount]*frame
	bytes int
}

// take returns a frame of the class, which lacks a buffer if none was idle.
func (p *pool) take(class sizeClass) *frame {
	if class == unpooled || p.idle[class] == nil {
		return &frame{}
	}
	f := p.idle[class]
	p.idle[class], f.next = f.next, nil
	p.bytes -= len(f.buffer)
	return f
}

func (p *pool) put(f *frame) {
	if class := f.price.class; class != unpooled {
		p.idle[class], f.next = f, p.idle[class]
		p.bytes += len(f.buffer)
	}
}

// trim gives buffers to the garbage collector, the largest first.
func (p *pool) trim(bytesMax int) {
	for class := sizeClass(classCount - 1); p.bytes > bytesMax; {
		if p.idle[class] == nil {
			class--
		} else {
			p.take(class)
		}
	}
}
