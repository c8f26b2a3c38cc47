// switches MODE: spends about 0.4 seconds away from the goroutine's own stack.
package main

/*
__attribute__((noinline)) void counts(long turns) { while (turns--) __asm__ volatile(""); }
#ifdef __x86_64__
#define REGISTER "rbp"
#else
#define REGISTER "x19" // On arm64, Go breaks the chain itself.
#endif
__attribute__((noinline)) void takesRegister(long turns) {
	register long left __asm__(REGISTER) = turns;
	while (left--) __asm__ volatile("" : "+r"(left));
}
*/
import "C"

import (
	"os"
	"runtime"
	"syscall"
)

//go:noinline
func callsC() { C.counts(3000000) }

//go:noinline
func breaksChain() { C.takesRegister(3000000) }

//go:noinline
func usesSystemStack() {
	var callers [8]uintptr
	for i := 0; i < 5000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func yields() {
	for i := 0; i < 5000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func descends(levels int) int {
	if levels == 0 {
		return 0
	}
	return descends(levels-1) + 1
}

// Each new goroutine begins with a small stack, which has to be moved several times.
//
//go:noinline
func growsStacks() {
	done := make(chan int)
	for i := 0; i < 100; i++ {
		go func() { done <- descends(400) }()
		<-done
	}
}

// The runtime's handler ignores this signal, on a stack of its own.
//
//go:noinline
func signals() {
	pid := os.Getpid()
	for i := 0; i < 1000; i++ {
		syscall.Tgkill(pid, syscall.Gettid(), syscall.SIGURG)
	}
}

func main() {
	work := map[string]func(){"c": callsC, "broken": breaksChain, "system": usesSystemStack, "yield": yields, "grow": growsStacks, "signal": signals}[os.Args[1]]
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 400e6 && usage.Stime.Nano() < 800e6; syscall.Getrusage(syscall.RUSAGE_SELF, &usage) {
		work()
	}
}
