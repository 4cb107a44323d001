// A line follows the player across the mel, and a click on the mel plays from there.
const players = document.querySelectorAll("audio");
for (const player of players) {
  const view = player.parentElement.querySelector(".view");
  const follow = () => {
    view.style.setProperty("--played", player.currentTime / player.duration);
    if (!player.paused) requestAnimationFrame(follow);
  };
  player.addEventListener("play", () => {
    for (const other of players) if (other !== player) other.pause();
    follow();
  });
  player.addEventListener("seeked", follow);
  view.addEventListener("click", (event) => {
    const box = view.getBoundingClientRect();
    player.currentTime = ((event.clientX - box.left) / box.width) * (player.duration || 0);
    player.play();
  });
}
