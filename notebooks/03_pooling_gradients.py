# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 3. Pooling, and where the gradient goes
#
# We want a network that gives a probability for every frame. We have one label for the whole clip. The bridge
# between them is a **pooling function**, which turns the frames' probabilities into one for the clip, so that
# there is something to compare with the tag.
#
# It looks like a small choice. But the loss can reach a frame only *through* the pooling function, so that
# function alone decides which frames are taught what. In this chapter we work out what six of them teach, with no
# network and no data, and end with predictions that [chapter 5](05_five_poolings) puts to the test.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

import sedlib
from sedlib.pooling import attention_gradient, pool_gradient
from sedlib.report import page, plots

plots.use_style()

# %% [markdown] name="bags"
# ## Bags of frames
#
# In **multiple instance learning** (MIL), labels belong to *bags* of *instances*. The standard assumption is that
# a bag is positive if at least one of its instances is. For us a clip is a bag and its frames are the instances.
# Each class is a separate problem, so we can think about one.
#
# The network gives frame $i$ a logit $z_i$, and so a probability $y_i = \sigma(z_i)$. Pooling turns the $n$
# frames into the clip's probability $y$. With the tag $t$, 1 or 0, the loss is the cross-entropy
#
# $$L = -t \log y - (1 - t) \log (1 - y)$$
#
# After training we read the $y_i$ as detections, although no loss ever looked at them directly.
#
# Here is a clip to think with, drawn in the next section. The sound occurs twice. A half-trained network is fairly sure of the first time and
# doubtful of the second. An attention layer, which we meet below, has not yet learned anything.

# %%
torch.set_default_dtype(torch.float64)  # so that our checks can be strict
time = torch.arange(40) / 10 + 0.05
events = [(0.6, 1.4, 0), (2.5, 3.1, 0)]
sure = 0.68 * torch.exp(-(((time - 1.03) / 0.36) ** 4))
doubtful = 0.40 * torch.exp(-(((time - 2.82) / 0.28) ** 4))
probs = sure + doubtful + 0.06 + 0.02 * torch.sin(9 * time)
weights = torch.ones(40)

# %% [markdown] name="six"
# ## Six pooling functions
#
# **Max** is the standard assumption, word for word (thesis Eq. 3.1). **Noisy-or** is the chance that at least one
# frame is active, if frames are independent (Eq. 3.3).
#
# $$y = \max_i y_i$$
#
# $$y = 1 - \prod_i (1 - y_i)$$
#
# The other four are weighted averages (Eq. 3.12), and differ only in the weights.
#
# $$y = \frac{\sum_i w_i y_i}{\sum_i w_i}$$
#
# | Function | Weight $w_i$ | The idea |
# |---|---|---|
# | average | $1$ | Every frame has a say. |
# | linear softmax | $y_i$ | A frame counts as much as it believes. |
# | exponential softmax | $\exp(y_i)$ | The same, more gently: weights differ by a factor of $e$ at most. |
# | attention | $\exp(v_i)$ | A second output of the network, $v_i$, learns which frames to trust. |
#
# *Softmax* here means a soft maximum over frames, and has nothing to do with a softmax over classes. The thesis
# {cite:p}`wang2018` collects these from earlier work, among it {cite:t}`maron1998` for noisy-or,
# {cite:t}`dang2017` and {cite:t}`salamon2017` for the two softmaxes, and {cite:t}`xu2018` for attention.


# %%
def weighted(y, w):
    return (w * y).sum() / w.sum()


POOL = {
    "max": lambda y, w: y.max(),
    "noisy_or": lambda y, w: 1 - (1 - y).prod(),
    "average": lambda y, w: y.mean(),
    "linear": lambda y, w: weighted(y, y),
    "exponential": lambda y, w: weighted(y, y.exp()),
    "attention": weighted,
}


def arguments(name, y, w):
    """One clip and one class, in the library's shape: (batch, time, class)."""
    w = w[None, :, None] if name == "attention" else None
    return dict(probs=y[None, :, None], method=name, weights=w)


for name, function in POOL.items():
    expected = sedlib.pool(**arguments(name, probs, weights))
    assert torch.isclose(function(probs, weights), expected)

# %% tags=["hide-input"] name="pooled"
figure, (left, right) = plt.subplots(1, 2, figsize=(7, 2.7), width_ratios=[1.25, 1])
plots.shade_events(left, events, 0)
left.plot(time, probs, ".-")
left.set(xlabel="time (s)", ylabel="frame probability $y_i$", ylim=(0, 1.05))
pooled = {name: function(probs, weights).item() for name, function in POOL.items()}
right.bar_label(
    right.barh(
        [plots.title(n) for n in POOL],
        pooled.values(),
        color=[plots.colour(n) for n in POOL],
    ),
    fmt="%.2f",
    padding=2,
)
right.set(xlabel="clip probability $y$", xlim=(0, 1.19), xticks=[0, 0.5, 1])
right.invert_yaxis()
page.show(
    figure,
    "On the same frames (events shaded), the six functions run from doubt to certainty. With equal weights, attention is the average.",
    alt="Frame probabilities with a high bump and a lower one, and bars of the six pooled values: noisy-or near 1, then max, then linear softmax, and the other three near a quarter.",
    source="Live on a toy clip",
)

# %% [markdown] name="push"
# ## The push on a frame
#
# Gradient descent moves each logit along $-\partial L / \partial z_i$. Call that the **push** on frame $i$: a
# positive push raises the frame. By the chain rule it has three factors (Eq. 3.17):
#
# $$-\frac{\partial L}{\partial z_i} = \frac{t - y}{y(1 - y)} \cdot \frac{\partial y}{\partial y_i} \cdot y_i (1 - y_i)$$
#
# The first is the same for all frames: positive on a positive clip, negative on a negative one, and largest when the
# clip is most wrong. The last, the slope of the sigmoid, is always positive. So the character of a pooling function
# lies in the middle factor.
#
# ### Max: one frame
#
# $\partial y / \partial y_i$ is 1 at the highest frame and 0 at all the others. The push on that frame is $t - y$
# (Eq. 3.7). Nothing asks the network to find the rest of the event, or a second one.
#
# ### Noisy-or: content too soon
#
# Differentiating the product removes one factor:
#
# $$\frac{\partial y}{\partial y_i} = \frac{1 - y}{1 - y_i}$$
#
# The push is $y_i (1 - y) / y$ on a positive clip, and $-y_i$ on a negative one (Eq. 3.9). Every frame is reached,
# but look at the sizes. Many small probabilities are enough to make $y$ nearly 1, and then a positive clip pushes
# no more. A negative clip goes on pushing every frame down. The thesis sums it up as "harsh on false
# positives and lenient on false negatives" (§3.1.4).
#
# ### The weighted averages
#
# When the weight is a function of the frame's probability, $w_i = w(y_i)$, the quotient rule gives one formula
# for three of them:
#
# $$\frac{\partial y}{\partial y_i} = \frac{w(y_i) + w'(y_i)\,(y_i - y)}{\sum_j w(y_j)}$$
#
# **Average** has $w = 1$ and $w' = 0$, which leaves $1/n$ (Eq. 3.22). A positive clip raises *every* frame, whether
# the sound is in it or not.
#
# **Exponential softmax** has $w' = w$ (Eq. 3.24):
#
# $$\frac{\partial y}{\partial y_i} = (1 - y + y_i)\,\frac{\exp(y_i)}{\sum_j \exp(y_j)}$$
#
# High frames get more, but since $y < 1$ the derivative is never negative. Again every frame rises.
#
# **Linear softmax** has $w = y_i$ and $w' = 1$ (Eq. 3.23):
#
# $$\frac{\partial y}{\partial y_i} = \frac{2 y_i - y}{\sum_j y_j}$$
#
# This one *changes sign*. A positive clip raises the frames above $y/2$ and lowers those below, so it sharpens
# whatever contrast it finds. It is the only one of the six by which a positive clip can teach that a frame is
# inactive. A negative clip does the reverse, and *raises* the quiet frames a little. That does no lasting harm: the
# loud frames fall, $y/2$ falls with them, and in the end every frame is above it and on the way down.
#
# ### Attention: two ways out
#
# The weights are now free, so there are two derivatives (Eqs. 3.25 and 3.26):
#
# $$\frac{\partial y}{\partial y_i} = \frac{w_i}{\sum_j w_j}$$
#
# $$\frac{\partial y}{\partial w_i} = \frac{y_i - y}{\sum_j w_j}$$
#
# On a positive clip, attention moves to the frames above $y$, as we would wish. On a negative clip it moves to the
# frames *below* $y$. The network can then get the clip right by looking away from a false alarm, without ever
# removing it.
#
# `sedlib` has these closed forms. Autograd confirms them.

# %%
uneven = torch.rand(40, generator=torch.Generator().manual_seed(0))
for name, function in POOL.items():
    by_frame, by_weight = torch.autograd.functional.jacobian(
        function, (probs, uneven)
    )
    closed = pool_gradient(**arguments(name, probs, uneven))
    assert torch.allclose(by_frame, closed.flatten())

closed = attention_gradient(probs[None, :, None], uneven[None, :, None])
assert torch.allclose(by_weight, closed.flatten())  # attention came last


# %% [markdown]
# To see the pushes themselves, we differentiate the library's loss.


# %%
def loss_of(name, z, v, tag):
    attention = v[None, :, None] if name == "attention" else None
    return sedlib.mil_loss(
        z[None, :, None], torch.tensor([[tag]]), name, attention_logits=attention
    )


# %% tags=["hide-input"]
rows = [*((name, 0) for name in POOL), ("attention", 1)]
figure, axes = plt.subplots(len(rows), 2, figsize=(7, 8), sharex=True)
for (name, wrt), pair in zip(rows, axes, strict=True):
    for ax, tag in zip(pair, [1, 0], strict=True):
        inputs = [probs.logit().requires_grad_(), weights.log().requires_grad_()]
        push = -torch.autograd.grad(loss_of(name, *inputs, tag), inputs[wrt])[0]
        plots.shade_events(ax, events, 0)
        ax.bar(time, push, 0.08, color=plots.colour(name))
        ax.axhline(0, color=plots.INK, linewidth=0.6)
        reach = push.abs().max().item()
        ax.set(ylim=(-1.15 * reach, 1.15 * reach))
        ax.set_yticks(
            [-reach, 0, reach], [f"−{reach:.2g}", "0", f"{reach:.2g}"], fontsize=8
        )
    pair[0].set_ylabel(
        ("attention weights" if wrt else plots.title(name)).replace(" ", "\n")
    )
for top, bottom, title in zip(
    axes[0], axes[-1], ["push if the tag is 1", "push if the tag is 0"], strict=True
):
    top.set(title=title)
    bottom.set(xlabel="time (s)")
page.show(
    figure,
    "The push on each frame's logit, and in the last row on its attention logit. Only linear softmax pushes the frames of one clip both ways. Each panel has its own scale: note how little noisy-or asks of a positive clip.",
    alt="Bar plots of the push for six poolings on a positive and a negative clip. Max has a single bar. Noisy-or, average, exponential and attention push all frames one way. Linear softmax and the attention weights push the two bumps one way and the rest the other.",
    source="Live on a toy clip",
)

# %% [markdown]
# ## Try it
#
# Drag the frames, or select one with the Tab key and use the arrow keys. Each small panel shows a function's clip
# probability and its push on every frame, scaled to fit: up raises the frame, and down lowers it.

# %% tags=["remove-input"] name="widget"
page.widget("pooling")

# %% [markdown]
# Three things to try:
#
# 1. With *Two events*, lower a frame of the second event until linear softmax turns against it. Compare its height
#    with $y$.
# 2. With *Faint everywhere*, no frame claims to hear anything. What does noisy-or say of the clip?
# 3. Choose *One spike* and a negative clip. Drag the spike's attention weight to the floor, and watch the push on
#    that false alarm vanish.
#
# ## Following the push
#
# One step shows a direction. To see where it leads, we make the 40 logits themselves the parameters, and run
# gradient descent on this single clip. We stop when the loss is small, as a network would stop learning from a clip
# that it gets right.


# %%
def descend(name, tag, start=probs, steps=3000):
    z = start.logit().requires_grad_()
    v = torch.zeros_like(start, requires_grad=True)  # used by attention alone
    optimizer = torch.optim.SGD([z, v], lr=2.0)
    for _ in range(steps):
        loss = loss_of(name, z, v, tag)
        if loss < 0.1:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return z.detach().sigmoid(), v.detach().softmax(dim=0)


ends = {(name, tag): descend(name, tag) for name in POOL for tag in (1, 0)}


# %% tags=["hide-input"] name="positive"
def draw_ends(tag):
    figure, axes = plt.subplots(2, 3, figsize=(7, 3.8), sharex=True, sharey=True)
    for ax, name in zip(axes.flat, POOL, strict=True):
        if tag:
            plots.shade_events(ax, events, 0)
        ax.plot(time, probs, ":", color=plots.INK, linewidth=1)
        ax.plot(time, ends[name, tag][0], color=plots.colour(name), linewidth=2)
        ax.set(
            title=plots.title(name), xlabel="time (s)", ylabel="$y_i$", ylim=(0, 1.03)
        )
        ax.label_outer()
    attention = ends["attention", tag][1]
    axes[-1, -1].fill_between(
        time,
        attention / attention.max(),
        color=plots.colour("attention"),
        alpha=0.18,
        linewidth=0,
    )
    return figure


page.show(
    draw_ends(1),
    "A positive clip, before (dotted) and after. Only linear softmax makes both events certain and leaves the silence down. The tinted area is the attention, scaled to its peak.",
    alt="Six panels. Max raises one spike, noisy-or changes nothing, average and exponential softmax raise all frames, linear softmax raises both bumps and lowers the rest, and attention raises the bumps and attends only to the first.",
    source="Live on a toy clip",
)

# %% [markdown]
# Average and exponential softmax can make $y$ large only by making most frames large, so they fill the silence.
# Max lifts a single frame. Attention gathers on the best part of the best event, and then the rest stops rising.
# Noisy-or was content from the start.
#
# Now let the tag be 0, so that both bumps are false alarms.

# %% tags=["hide-input"] name="negative"
page.show(
    draw_ends(0),
    "A negative clip. All six now get the clip right, but attention has done so by looking away: its false alarms survive.",
    alt="Six panels. Max, noisy-or and linear softmax flatten the bumps. Average and exponential softmax shrink them. Attention leaves them standing and moves its weight to the quiet frames.",
    source="Live on a toy clip",
)
page.quote(
    "toy",
    **{
        f"{name}_left": f"{ends[name, 0][0].max():.2f}"
        for name in ("attention", "average", "linear")
    },
)

# %% [markdown]
# At the same loss, the highest frame is {glue:text}`toy_linear_left` under linear softmax,
# {glue:text}`toy_average_left` under the average and {glue:text}`toy_attention_left` under attention.
#
# This toy leaves out something important. In a network, the frames share their weights. Raising one frame of a bark
# raises similar frames in every clip, and the silence that one positive clip lifts is pressed down by all the
# negative ones. So real systems will show these tendencies in a milder form.
#
# ## Computing the loss safely
#
# Pooling probabilities and then taking a logarithm fails just when it matters. In float32, the sigmoid of 20 is
# exactly 1. Noisy-or gets there with ordinary frames: a hundred of 0.5 give $1 - 2^{-100}$. On a negative clip,
# $\log(1 - y)$ is then infinite. Clamping $y$ hides the infinity, and also cuts off the gradient from the clips that
# are most wrong.
#
# `sedlib.mil_loss` never forms $y$. For a weighted average, $1 - y$ is the same average of $1 - y_i$, so both
# logarithms are a log-sum-exp of log-sigmoids. For noisy-or, $\log (1 - y)$ is simply $\sum_i \log (1 - y_i)$.

# %%
logits = torch.zeros(1, 100, 1, dtype=torch.float32, requires_grad=True)
y = sedlib.pool(logits.sigmoid(), "noisy_or")
losses = {
    "clamped": -torch.log(1 - y.clamp(max=1 - 1e-7)).sum(),
    "mil_loss": sedlib.mil_loss(logits, torch.zeros(1, 1), "noisy_or"),
}
pd.DataFrame(
    {
        name: {
            "loss": loss.item(),
            "gradient on a frame": torch.autograd.grad(loss, logits)[0].mean().item(),
        }
        for name, loss in losses.items()
    }
).round(2)

# %% [markdown] name="remember"
# ## What to remember
#
# | Function | A positive clip | So expect |
# |---|---|---|
# | max | raises one frame | misses |
# | noisy-or | soon stops pushing | tiny frame probabilities |
# | average, exponential softmax | raises every frame | false alarms around true events |
# | attention | raises the frames it attends to | false alarms where it does not look |
# | linear softmax | raises high frames and lowers low ones | sharp edges, and errors of both kinds |
#
# ## Exercises
#
# ```{exercise} A short sound in a long clip
# :label: ex-short
# **Derive.** A perfect detector gives 1 on the $k$ frames of an event and 0 on the other $n - k$. What is $y$ under each
# function? Which of them punish the perfect detector?
# ```
#
# ```{solution-start} ex-short
# :class: dropdown
# ```
# Max, noisy-or and linear softmax give 1, and so can attention, if it looks at the event. The average gives $k/n$
# and exponential softmax $ke / (ke + n - k)$. For those two, the right answer is not a minimum of the loss: the
# shorter the sound, the harder they press the network to smear it.

# %%
perfect = (torch.arange(100) < 5).double()
found = {name: round(POOL[name](perfect, perfect).item(), 3) for name in POOL}
assert found["exponential"] == round(5 * np.e / (5 * np.e + 95), 3)
found

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Power pooling
# :label: ex-power
# **Derive.** Take $w_i = y_i^\beta$ with $\beta > 0$. Above what value is a frame raised by a positive clip? What happens as
# $\beta \to 0$ and as $\beta \to \infty$? Check your answer with autograd for $\beta = 3$.
# ```
#
# ```{solution-start} ex-power
# :class: dropdown
# ```
# The numerator of the general formula is $y_i^{\beta - 1} \big((1 + \beta)\, y_i - \beta y\big)$, which is positive
# above $y \beta / (1 + \beta)$. As $\beta \to 0$ every frame is raised, as under the average. As $\beta \to \infty$
# only the top one is, as under max. Linear softmax, $\beta = 1$, lies half way.

# %%
frames = probs.clone().requires_grad_()
y = weighted(frames, frames**3)
assert torch.equal(torch.autograd.grad(y, frames)[0] > 0, frames > 0.75 * y)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} When linear softmax loses an event
# :label: ex-faint
# **Predict, then run.** Start the descent with the second event at 0.2, not 0.45. What will linear softmax do with it on a positive
# clip? Use `descend`.
# ```
#
# ```{solution-start} ex-faint
# :class: dropdown
# ```
# The event now starts below $y/2$, and $y$ only grows, so it is pushed *down*. Sharpening cuts both ways: a faint
# occurrence in the same clip as a clear one is taught to be silence.

# %%
start = torch.where(time > 2, probs.clamp(max=0.2), probs)
end, _ = descend("linear", 1, start)
assert end[time > 2].max() < 0.2
print(f"The second event ends at {end[time > 2].max():.2f}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Noisy-or and the length of a clip
# :label: ex-length
# **Derive.** All $n$ frames have the same probability $p$. What $p$ makes noisy-or 99% sure of the clip, for 10 s and for 10
# minutes at ten frames a second? What does that mean for a threshold shared by clips and frames?
# ```
#
# ```{solution} ex-length
# :class: dropdown
# $p = 1 - 0.01^{1/n}$, which is about $4.6/n$: 0.045 for 100 frames and 0.0008 for 6,000. A clip can be far above
# a threshold that none of its frames comes near, and the gap grows with the clip's length.
# ```
#
# ```{exercise} Clips of unequal length
# :label: ex-padding
# **Code.** A batch is padded to its longest clip, and the network's output on the padding is rubbish. Write
# `linear_softmax(probs, lengths)` so that the padding has no say in the result, and gets no gradient.
# ```
#
# ```{solution-start} ex-padding
# :class: dropdown
# ```
# A frame of probability 0 has a weight of 0, so it is enough to zero the padding. The average is not so lucky: its
# denominator must change too. Do not detach the weights, or no frame of a positive clip is ever pushed down.


# %% tags=["answer"]
def linear_softmax(probs, lengths):
    """(batch, time, class) and each clip's number of frames -> (batch, class)."""
    real = torch.arange(probs.shape[1]) < lengths[:, None]
    y = probs * real[:, :, None]
    return (y * y).sum(dim=1) / y.sum(dim=1)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    torch.manual_seed(0)
    batch = (0.2 + 0.7 * torch.rand(3, 8, 2)).requires_grad_()
    sizes = torch.tensor([8, 5, 1])
    mine = linear_softmax(batch, sizes)
    theirs = sedlib.pool(batch, "linear", lengths=sizes)
    assert torch.allclose(mine, theirs, atol=1e-4), "the values differ"
    slopes = [torch.autograd.grad(y.sum(), batch)[0] for y in (mine, theirs)]
    assert torch.allclose(*slopes, atol=1e-4), "the gradients differ"

# %% [markdown]
# ```{exercise} A loss that survives
# :label: ex-safe
# **Code.** Write `average_loss(logits, tag)`, the cross-entropy of average pooling for one clip and one class. It must be
# right even when every logit is 200. Use `torch.nn.functional.logsigmoid` and `torch.logsumexp`.
# ```
#
# ```{solution-start} ex-safe
# :class: dropdown
# ```
# Since $1 - \sigma(z) = \sigma(-z)$, a negative clip is a positive one with its logits negated.


# %% tags=["answer"]
def average_loss(logits, tag):
    """Logits of shape (time,), and a tag of 1 or 0 -> the loss."""
    agreeing = torch.nn.functional.logsigmoid(logits if tag else -logits)
    return np.log(len(logits)) - agreeing.logsumexp(dim=0)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    for shift, tag in [(0, 1), (0, 0), (200, 0), (-200, 1)]:
        z = torch.linspace(-2, 3, 30, dtype=torch.float32) + shift
        exact = sedlib.mil_loss(z[None, :, None], torch.tensor([[tag]]), "average")
        assert abs(average_loss(z, tag) - exact) < 1e-3, f"wrong near {shift}"
