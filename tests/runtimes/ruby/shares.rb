# Runs for ever, and keeps in a file the percentage of its CPU time that `heavy` has had.
def spin(count)
  i = 0
  i += 1 while i < count
end

def heavy = [1, 2, 3].each { spin(80_000 + rand(80_000)) }

class Worker
  def initialize = spin(80_000 + rand(80_000))
end

def light = Worker.new
def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def main(log)
  began = now
  in_heavy = 0
  logged = began
  while true
    before = now
    heavy
    in_heavy += now - before
    light
    next if before < logged + 0.2

    logged = before
    File.write("#{log}.new", 100 * in_heavy / (now - began))
    File.rename("#{log}.new", log)
  end
end

main(ARGV[0])
