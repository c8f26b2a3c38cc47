# scenes.rb SCENE SECONDS: spends that much CPU time in a scene.
def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds)
  deadline = now + seconds
  while now < deadline
    i = 0
    i += 1 while i < 20_000 # the hot line
  end
end

def through_c(seconds) = [1, 2].sort_by { spin(seconds / 2) || 0 }
def in_thread(seconds) = spin(seconds)
def in_fiber(seconds) = spin(seconds)
def in_child(seconds) = spin(seconds)
def größe_函数(seconds) = spin(seconds)
def evaluating(seconds) = eval("spin(seconds)")

def rescuing(seconds)
  [1].each { raise "thrown" }
rescue RuntimeError
  spin(seconds)
end

# zlib gives up the global lock, so that this runs beside another thread.
def unlocked(seconds)
  data = Random.bytes(200_000)
  deadline = now + seconds
  Zlib.deflate(data) while now < deadline
end

def mixed(seconds)
  require "zlib"
  part = seconds / 8
  through_c(part)
  [Thread.new { unlocked(part) }, Thread.new { in_thread(part) }].each(&:join)
  Fiber.new { in_fiber(part) }.resume
  Process.wait(fork { in_child(part) })
  größe_函数(part)
  evaluating(part)
  rescuing(part)
end

def deep(seconds, depth = 600) = depth.zero? ? spin(seconds) : deep(seconds, depth - 1)

# Two methods take turns at the same addresses, and each calls a C method of its own.
def reuse(seconds)
  deadline = now + seconds
  text = "a" * 400_000
  while now < deadline
    { made_one: :sum, made_two: :swapcase }.each do |name, work|
      holder = Class.new { class_eval("def #{name}(text) = 4.times { text.#{work} }", "made.rb") }
      holder.new.send(name, text)
      GC.start(full_mark: false)
    end
    GC.compact if rand(40).zero?
  end
end

send(ARGV[0], Float(ARGV[1]))
