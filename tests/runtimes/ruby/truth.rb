# Spends its time in one C method, by many ways, and prints each way as Ruby itself sees it: the
# label and the line of every frame, the outermost first.
TEXT = "a" * 10_000_000

def describe(place) = "#{place.label.sub(/[\w:]+[#.]/, '')}:#{place.lineno}"

def work
  TEXT.sum; places = caller_locations(0)
  puts places.reverse.map { describe(_1) }.join(";")
end

# It is long, so that its lines come from every part of Ruby's table of them.
calls = (1..60).map { |n| "  x = [x, #{n}].max#{' + 1' * (n % 7)}\n  work\n" }
File.write("long.rb", "def long\n  x = 0\n#{calls.join}end\n")
load "./long.rb"

class Walker
  define_method(:defined) do
    work
  end

  def walk
    { a: 1 }.each_pair do
      catch(:done) do
        defined
      end
    end
  end
end

Walker.new.walk
long
