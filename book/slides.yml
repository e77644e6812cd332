# The slides of the lecture in teaching.md. Each has a title, and may show parts of the chapters and say something in Markdown.
# A part is a chapter's number, the name of one of its cells, a kind, and which one of that kind (the first, by default).
# The kinds are code and output in a code cell, and equation, table and list in a Markdown cell.
# To name a cell, write name="pooled" on its "# %%" line.

- title: Learning when from what
  say: |
    Multiple instance learning, and how to pool

    From *Sound Event Detection with Weak Labels*, after Yun Wang's thesis (2018)

- title: Listen. What happens, and when?
  show: 01 listen output
  say: Write down the sounds. Then their start and end times. Which took longer?

- title: From a waveform to events
  show: 01 scene output

- title: Tags say what, and not when
  say: |
    - A tag of **0**: the class is absent from *every* frame.
    - A tag of **1**: it is in *at least one* frame, and we do not know which.

    A clip is a **bag** of frames. This is multiple instance learning.

- title: Pool the frames, then compare with the tag
  show: 03 bags equation
  say: |
    frames $y_1, \dots, y_n$ → **pooling** → the clip's $y$ → its tag $t$

    No loss ever looks at a frame. How would *you* pool?

- title: "Two answers: max, and noisy-or"
  show: [03 six equation 1, 03 six equation 2]
  say: The surest frame; or the chance that any is active, if frames are independent.

- title: "Four more: weighted averages"
  show: [03 six equation 3, 03 six table]

- title: One clip, six answers
  show: 03 pooled output

- title: The push on a frame
  show: 03 push equation 1
  say: The character of a pooling lies in the middle factor. What is it for max? For the average?

- title: When the weight follows the probability
  show: 03 push equation 3
  say: Linear softmax has $w = y_i$. Work it out.

- title: Linear softmax changes sign
  show: 03 push equation 5
  say: Which frames does a positive clip *lower*?

- title: Attention has a way out
  show: 03 push equation 7
  say: On a negative clip, where does the weight go?

- title: Try it
  show: 03 widget output

- title: Follow the push on a positive clip
  show: 03 positive output

- title: And on a negative clip
  show: 03 negative output

- title: So we predict
  show: 03 remember table

- title: The whole of a training step
  show: 05 step code

- title: Scoring by segments
  show: 02 segments output

- title: Two scores
  show: [02 scores equation 1, 02 scores equation 2]
  say: The error rate counts substitutions, deletions and insertions. What does a silent detector score?

- title: On real audio
  show: 05 scores output 2

- title: Two ways to be wrong
  show: 05 errors output

- title: Not every claim carries over
  show: 05 claim output
  say: In DCASE's clips, one sound often fills all ten seconds. Why would that favour the average?

- title: What to remember
  show: 05 remember list
