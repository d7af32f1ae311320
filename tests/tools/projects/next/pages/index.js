export const getStaticProps = () => ({ props: { agent: globalThis.agent } });

export default function Home({ agent }) {
  return `The agent is ${agent}`;
}
